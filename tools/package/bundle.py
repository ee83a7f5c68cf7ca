"""Make an installed tree carry the toolchain's libraries that it needs, under private names.

A private file name lets a library load beside the host's copy. That is not enough: the loader binds
a symbol to its first definition in the process, and keeps one of each GNU-unique symbol whatever
the scope, so two copies of libstdc++ or protobuf would call into each other. The symbols are
therefore renamed too. auditwheel does not do that, and never carries libstdc++.
"""

import argparse
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from licences import write_licences
from toolchain import TARGET, Toolchain

# runtime/os/shared_library.cpp knows these three.
PRIVATE_FOLDER = "lib/ingot"
FILE_PREFIX = "ingot-"
SYMBOL_SUFFIX = ".ingot"  # which demanglers take for a clone's, so backtraces stay readable

PUBLIC_SYMBOL = re.compile("ingot_|PyInit_")
LOADED_ON_DEMAND = ["libdnnl.so", "libcurl.so"]
LEFT_TO_THE_HOST = re.compile(r"libmpi\.so")  # it must match the cluster's launcher
# Older systems' libgcc lacks the arithmetic of 16-bit floats, so it is carried. But a process must
# have one unwinder, so every file still takes that part from the system's.
LIBGCC = "libgcc_s.so.1"
UNWINDER_SYMBOL = re.compile("_Unwind_|__gcc_personality_|__(de)?register_frame")
# Ingot calls this if it is there, and it must not find the host's.
ABSENT_SYMBOLS = {"kmp_set_blocktime"}


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class Bundler:
    def __init__(self, tree: Path, toolchain: Toolchain, scratch: Path) -> None:
        self.tree, self.toolchain, self.scratch = tree, toolchain, scratch
        self.own_files = [path for path in sorted(tree.rglob("*")) if is_elf(path)]
        self.sources: dict[str, Path] = {}  # by soname
        self.needs: dict[Path, list[str]] = {}  # for each file of the tree

    def run(self) -> None:
        (self.tree / PRIVATE_FOLDER).mkdir(parents=True)
        for path in self.own_files:
            self.add(path, path)
        for name in LOADED_ON_DEMAND:
            library = self.toolchain.prefix / "lib" / name
            self.carry(self.toolchain.output("patchelf", "--print-soname", library).strip())
        symbols = self.private_symbols()
        every = self.write_renames("every", symbols)
        usual = self.write_renames("usual", (s for s in symbols if not UNWINDER_SYMBOL.match(s)))
        for path in self.needs:
            self.relink(path, every if path.name == FILE_PREFIX + LIBGCC else usual)
            self.blank_prefix(path)

    def add(self, source: Path, target: Path) -> None:
        self.toolchain.run(f"{TARGET}-strip", "--strip-unneeded", "-o", target, source)
        self.needs[target] = self.toolchain.output("patchelf", "--print-needed", target).split()
        for soname in self.needs[target]:
            self.carry(soname)

    def carry(self, soname: str) -> None:
        # Under GNU's soname, conda may link LLVM's OpenMP, which aborts beside a second copy.
        name = "libgomp.so" if soname == "libgomp.so.1" else soname
        source = (self.toolchain.prefix / "lib" / name).resolve()
        if soname in self.sources or LEFT_TO_THE_HOST.match(soname) or not source.exists():
            return
        self.sources[soname] = source
        if soname.startswith("libicudata."):
            source = self.empty_icu_data(soname)
        self.add(source, self.tree / PRIVATE_FOLDER / (FILE_PREFIX + soname))

    def empty_icu_data(self, soname: str) -> Path:
        """libcurl needs these 33 MB only for the domains of cookies, which Ingot never enables."""
        source, library = self.scratch / "icu.c", self.scratch / soname
        source.write_text(f"const char icudt{soname.split('.')[2]}_dat[64] = {{0}};\n")
        self.toolchain.run(f"{TARGET}-gcc", "-shared", "-fPIC", source, "-o", library)
        return library

    def defined_symbols(self, files: Iterable[Path]) -> set[str]:
        listing = self.toolchain.output(f"{TARGET}-nm", "--dynamic", "--defined-only", *files)
        # The absolute ones are the names of versions.
        return set(re.findall(r"^[0-9a-f]+ [^A] ([^@\s]+)", listing, re.MULTILINE))

    def private_symbols(self) -> list[str]:
        # A program holds copies of some of the C library's variables, and libstdc++ repeats some
        # of its functions. Those keep their names.
        sonames = {soname for needed in self.needs.values() for soname in needed}
        sysroot = self.toolchain.prefix / TARGET / "sysroot/lib64"
        system = [sysroot / s for s in sonames - self.sources.keys() if (sysroot / s).exists()]
        symbols = self.defined_symbols(self.needs) - self.defined_symbols(system)
        return sorted(s for s in symbols | ABSENT_SYMBOLS if not PUBLIC_SYMBOL.match(s))

    def write_renames(self, name: str, symbols: Iterable[str]) -> Path:
        path = self.scratch / name
        path.write_text("".join(f"{symbol} {symbol}{SYMBOL_SUFFIX}\n" for symbol in symbols))
        return path

    def relink(self, path: Path, renames: Path) -> None:
        folders = [self.tree / PRIVATE_FOLDER]
        options = ["--force-rpath"]  # which LD_LIBRARY_PATH does not override
        if path in self.own_files:
            folders.append(self.tree / "lib")
        else:
            options += ["--set-soname", path.name]
        relative = (Path("$ORIGIN", os.path.relpath(folder, path.parent)) for folder in folders)
        options += ["--set-rpath", ":".join(map(str, relative))]
        for soname in self.needs[path]:
            if soname in self.sources:
                options += ["--replace-needed", soname, FILE_PREFIX + soname]
        self.toolchain.run("patchelf", "--rename-dynamic-symbols", renames, path)
        self.toolchain.run("patchelf", *options, path)
        if LIBGCC in self.needs[path]:
            # This goes first in the list, as glibc before 2.30 requires: it stops looking for a
            # versioned symbol at the file that names the version.
            self.toolchain.run("patchelf", "--add-needed", LIBGCC, path)

    def blank_prefix(self, path: Path) -> None:
        """OpenSSL and Kerberos would read settings and plug-ins from whoever owns that folder."""
        prefix, contents = bytes(self.toolchain.prefix), path.read_bytes()
        if prefix in contents:
            nowhere = b"/nonexistent".ljust(len(prefix), b"/")[: len(prefix)]
            path.write_bytes(contents.replace(prefix, nowhere))


def bundle(tree: Path, toolchain: Toolchain, compiled_in: Iterable[str] = ()) -> None:
    """`compiled_in` names the conda packages inside the tree's files, beyond the usual ones."""
    with tempfile.TemporaryDirectory() as scratch:
        bundler = Bundler(tree, toolchain, Path(scratch))
        bundler.run()
    write_licences(tree, toolchain, bundler.sources.values(), compiled_in)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="the prefix that `cmake --install` filled")
    parser.add_argument("toolchain", type=Path, help="the environment that built it")
    arguments = parser.parse_args()
    bundle(arguments.tree, Toolchain(arguments.toolchain.absolute()))


if __name__ == "__main__":
    main()
