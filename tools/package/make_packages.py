"""Write the relocatable archive and the wheels. `make package` runs this."""

import argparse
import os
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stage import ABIS, Abi, stage
from toolchain import ROOT, Toolchain


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def write_archive(tree: Path, dist: Path) -> None:
    version = subprocess.check_output([tree / "bin/run-model", "--version"], text=True).split()[-1]
    name = f"ingot-{version}-linux-x86_64"
    with tarfile.open(dist / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        for folder in sorted(path for path in tree.iterdir() if path.is_dir()):
            archive.add(folder, f"{name}/{folder.name}", filter=without_owner)


def write_wheel(tree: Path, dist: Path, abi: Abi) -> None:
    command = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={dist}"]
    staged = {"INGOT_STAGED_TREE": str(tree), "INGOT_WHEEL_ABI": abi.tag}
    subprocess.run(
        command, cwd=ROOT, env=os.environ | staged, check=True, stdout=subprocess.DEVNULL
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("dist", type=Path, help="where to write")
    arguments = parser.parse_args()
    dist = arguments.dist.resolve()
    dist.mkdir(parents=True, exist_ok=True)

    tree = stage(Toolchain(ROOT / ".env"), arguments.build.resolve(), ABIS)
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(write_wheel, tree, dist, abi) for abi in ABIS]
        write_archive(tree, dist)
        for job in jobs:
            job.result()
    for path in sorted([*dist.glob("ingot-*.tar.gz"), *dist.glob("ingot_runtime-*.whl")]):
        print(f"{path.stat().st_size / 1e6:5.1f} MB  {path}")


if __name__ == "__main__":
    main()
