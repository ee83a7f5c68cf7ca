"""Install environment.yml into a folder, so that users need no conda of their own."""

import argparse
import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import rattler
import yaml

END_OF_BUILD_NEEDS = "# Building needs nothing below this line."


async def install_conda(channels: list[str], specs: list[str], prefix: Path) -> None:
    records = await rattler.solve(channels, specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def keep_licences(prefix: Path) -> None:
    """Packages need them, and conda leaves them in a cache that may be cleared."""
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_text())
        source = Path(record["extracted_package_dir"]) / "info"
        target = prefix / "conda-info" / record["name"]
        if (source / "licenses").is_dir():
            shutil.copytree(source / "licenses", target / "licenses", dirs_exist_ok=True)
        if (source / "about.json").is_file():
            target.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / "about.json", target / "about.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("description", type=Path)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--build-only", action="store_true", help="no tests, linters or exporters")
    parser.add_argument("--only", metavar="SPEC", help="this package, in place of those listed")
    arguments = parser.parse_args()

    text, prefix = arguments.description.read_text(), arguments.prefix.resolve()
    if arguments.build_only:
        text = text[: text.index(END_OF_BUILD_NEEDS)]
    description = yaml.safe_load(text)
    entries = [arguments.only] if arguments.only else description["dependencies"]
    conda = [entry for entry in entries if isinstance(entry, str)]
    pip = [name for entry in entries if isinstance(entry, dict) for name in entry["pip"]]
    asyncio.run(install_conda(description["channels"], conda, prefix))
    keep_licences(prefix)
    if pip:
        # Isolated, or pip would count this script's own libraries as installed.
        command = ["-I", "-m", "pip", "install", "--quiet", "--root-user-action=ignore", *pip]
        subprocess.run([prefix / "bin/python", *command], check=True)


if __name__ == "__main__":
    main()
