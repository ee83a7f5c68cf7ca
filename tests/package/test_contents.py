"""What the archive and the wheels hold."""

import re
import shutil
import subprocess
from itertools import takewhile

import pytest
import yaml
from elftools.elf.elffile import ELFFile

from .jobs import ROOT

pytestmark = pytest.mark.slow
PATTERNS = {
    "archive": "ingot-*-linux-x86_64.tar.gz",
    "cp311": "ingot_runtime-*-cp311-cp311-manylinux_2_28_x86_64.whl",
    "abi3": "ingot_runtime-*-cp312-abi3-manylinux_2_28_x86_64.whl",
}
FROM_THE_SYSTEM = re.compile(r"(lib(c|m|dl|rt|pthread|resolv|gcc_s)|ld-linux-x86-64)\.so\.\d")
FROM_THE_USER = {"libingot_cuda.so": "libcublasLt.so", "libingot_mpi.so": "libmpi.so"}


@pytest.fixture(scope="module", params=PATTERNS)
def package(request, packages):
    [file] = packages.glob(PATTERNS[request.param])
    return file


@pytest.fixture(scope="module")
def tree(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    if package.suffix == ".whl":
        shutil.unpack_archive(package, folder, "zip")
    else:
        shutil.unpack_archive(package, folder, filter="data")
    yield folder
    shutil.rmtree(folder)


def files(tree):
    return [path for path in tree.rglob("*") if path.is_file() and not path.is_symlink()]


@pytest.fixture(scope="module")
def binaries(tree):
    found = [path for path in files(tree) if path.read_bytes().startswith(b"\x7fELF")]
    assert {"run-model", "ingot-libstdc++.so.6"} <= {path.name for path in found}
    return found


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_it_is_under_40_mb(package):
    assert package.stat().st_size < 40_000_000


def test_no_path_of_this_machine_is_in_it(tree):
    assert [path for path in files(tree) if bytes(ROOT) + b"/" in path.read_bytes()] == []


def test_binaries_are_stripped_and_need_only_each_other_and_the_c_library(binaries):
    names = {path.name for path in binaries}
    for path in binaries:
        with path.open("rb") as file:
            elf = ELFFile(file)
            assert not elf.has_section(".symtab"), path
            tags = list(elf.get_section_by_name(".dynamic").iter_tags())
        needed = [tag.needed for tag in tags if hasattr(tag, "needed")]
        if "ingot-libgcc_s.so.1" in needed:
            assert needed[0] == "libgcc_s.so.1"
        for tag in tags:
            if hasattr(tag, "needed") and not FROM_THE_SYSTEM.fullmatch(tag.needed):
                assert tag.needed in names or tag.needed.startswith(FROM_THE_USER[path.name])
            if hasattr(tag, "soname"):
                assert "ingot" in tag.soname
            if hasattr(tag, "rpath"):
                assert all(folder.startswith("$ORIGIN") for folder in tag.rpath.split(":"))
            assert not hasattr(tag, "runpath")


def test_no_symbol_can_meet_one_of_the_hosts(binaries):
    libraries = [path for path in binaries if path.name != "run-model"]
    listing = output_of("x86_64-conda-linux-gnu-nm", "--dynamic", *libraries)
    symbols = re.findall(r"^[0-9a-f ]{16} ([^A]) ([^@\s]+)(\S*)", listing, re.MULTILINE)
    assert len(symbols) > 10_000
    shared = [symbol for symbol in symbols if not symbol[1].endswith(".ingot")]
    defined = {name for kind, name, _ in shared if kind not in "Uwv"}
    assert {name for name in defined if not re.match("ingot_|PyInit__core$", name)} == set()
    wanted = {name for kind, name, version in shared if kind == "U" and "@GLIBC_" not in version}
    allowed = "ingot_|_Unwind_|__gcc_personality|_?Py|O?MPI_|ompi_|cublasLt"
    assert {name for name in wanted if not re.match(allowed, name)} == set()
    assert "_Unwind_RaiseException" in wanted
    assert "kmp_set_blocktime" not in {name for _, name, _ in shared}


def test_every_library_has_its_licence(tree):
    text = (ROOT / "environment.yml").read_text().partition("# Libraries")[2]
    lines = takewhile(lambda line: not line.lstrip().startswith("#"), text.splitlines())
    direct = {re.split("[ =]", spec)[0] for spec in yaml.safe_load("\n".join(lines))}
    indirect = {"libstdcxx", "libgcc", "libgomp", "libabseil", "fmt", "openssl", "libzlib"}
    [notice] = [path for path in tree.rglob("NOTICE") if path.with_name("eigen").is_dir()]
    for name in (direct | indirect) - {"openmpi"}:
        assert f"\n{name} " in notice.read_text()
        assert sum(path.stat().st_size for path in files(notice.with_name(name))) > 500
    assert (notice.parent / "libstdcxx/COPYING3").is_file()
    assert notice.with_name("cuda-runtime").is_dir() == any(tree.rglob("libingot_cuda.so"))


def test_glibc_2_28_has_every_version_that_is_asked_of_the_system(binaries):
    """auditwheel would count the versions of the carried libstdc++ against the system's."""
    versions = set()
    for path in binaries:
        with path.open("rb") as file:
            for section in ELFFile(file).iter_sections("SHT_GNU_verneed"):
                for library, entries in section.iter_versions():
                    if FROM_THE_SYSTEM.fullmatch(library.name):
                        versions.update(entry.name for entry in entries)
    assert "GLIBC_2.2.5" in versions
    for version in versions:
        match = re.fullmatch(r"GLIBC_2\.(\d+)(\.\d+)?", version)
        assert match and int(match[1]) <= 28, version
