"""Install environment.yml into a folder, so that users need no conda of their own."""

import asyncio
import subprocess
import sys
from pathlib import Path

import rattler
import yaml


async def install_conda(channels: list[str], specs: list[str], prefix: Path) -> None:
    records = await rattler.solve(channels, specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def main() -> None:
    description, prefix = yaml.safe_load(Path(sys.argv[1]).read_text()), Path(sys.argv[2]).resolve()
    entries = description["dependencies"]
    conda = [entry for entry in entries if isinstance(entry, str)]
    pip = [name for entry in entries if isinstance(entry, dict) for name in entry["pip"]]
    asyncio.run(install_conda(description["channels"], conda, prefix))
    # Isolated, or pip would count this script's own libraries as installed.
    command = ["-I", "-m", "pip", "install", "--quiet", "--root-user-action=ignore", *pip]
    subprocess.run([prefix / "bin/python", *command], check=True)


if __name__ == "__main__":
    main()
