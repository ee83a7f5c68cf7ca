"""Gather the licences of the libraries that a package holds, with a list of them."""

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from toolchain import Toolchain

FOLDER = "share/licenses/ingot"
# These are compiled into Ingot's own files, so no shared library stands for them.
COMPILED_IN = ["cli11", "eigen", "nlohmann_json", "xxhash"]
INSTALLED_LICENCE = re.compile(r"share/licenses/|share/doc/[^/]+/LICEN[CS]E")
# GCC's libraries come with their exception to the GPL, but not with the GPL itself.
GPL = "conda-info/binutils_impl_linux-64/licenses/COPYING3"

HEADING = """\
This package of Ingot holds the libraries below, whose licences are in the folders beside this file.
They are conda-forge's builds. Shared libraries are stripped, their files and symbols are renamed,
and paths of the build are blanked. ICU's data is left out. Each entry says where to get its source,
and the recipe that built it.
"""


def write_licences(
    tree: Path, toolchain: Toolchain, libraries: Iterable[Path], compiled_in: Iterable[str]
) -> None:
    prefix, packages = toolchain.prefix.resolve(), toolchain.packages()
    owners = {file: name for name, record in packages.items() for file in record["files"]}
    names = {owners[str(library.relative_to(prefix))] for library in libraries}
    entries = [HEADING]
    for name in sorted({*names, *COMPILED_IN, *compiled_in}):
        record, info, folder = packages[name], prefix / "conda-info" / name, tree / FOLDER / name
        folder.mkdir(parents=True)
        if (info / "licenses").is_dir():
            shutil.copytree(info / "licenses", folder, dirs_exist_ok=True)
        for file in record["files"]:
            if INSTALLED_LICENCE.match(file):
                shutil.copy(prefix / file, folder)
        if not any(folder.iterdir()):
            raise FileNotFoundError(f"{name} has no licence in {info}: reinstall the environment")
        if record["license"].startswith("GPL-3.0"):
            shutil.copy(prefix / GPL, folder)
        about = json.loads((info / "about.json").read_text())
        lines = [f"{name} {record['version']} ({record['build']})", record["license"]]
        extra = about.get("extra", {})
        lines += [
            about.get("home"),
            f"{extra.get('remote_url', '')} {extra.get('sha', '')}".strip(),
        ]
        entries.append("\n  ".join(filter(None, lines)) + "\n")
    (tree / FOLDER / "NOTICE").write_text("\n".join(entries))
