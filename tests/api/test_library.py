"""The shared library, as a host program meets it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "api/include"
ENCODER = ROOT / "models/tiny/bert-opset11"

PROGRAM = r"""
#include <ingot/ingot.h>
#include <cstdio>
int main(int, char** words) {
  for (float value : ingot::Embedder(words[1]).encode({"the mill"})) std::printf("%.9g ", value);
}
"""

# The cap leaves room for small allocations, and none for the tokens of a long text.
OUT_OF_MEMORY = """
import ctypes as c, resource, sys
library, tokenizer, encoding = c.CDLL(sys.argv[1]), c.c_void_p(), c.c_void_p()
library.ingot_last_error.restype = c.c_char_p
class Text(c.Structure):
    _fields_ = [("data", c.c_char_p), ("size", c.c_size_t)]
assert library.ingot_tokenizer_load(sys.argv[2].encode(), c.byref(tokenizer)) == 0
text = b"a " * 20_000_000
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**24, -1))
for size in (len(text), 2):
    arguments = tokenizer, Text(text, size), None, None, c.byref(encoding)
    print(library.ingot_tokenizer_encode(*arguments), library.ingot_last_error().decode())
"""


@pytest.fixture
def library(build_dir):
    return build_dir / "lib/libingot.so"


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_it_exports_the_header_and_nothing_else(library):
    header = "".join(path.read_text() for path in INCLUDE.glob("ingot/c_*.h"))
    declared = {part.split("(")[0].split()[-1] for part in header.split("\nINGOT_API ")[1:]}
    nm = shutil.which("x86_64-conda-linux-gnu-nm") or "nm"
    assert set(output_of(nm, "-D", "--defined-only", "-j", library).split()) == declared


@pytest.mark.skipif(not Path("/usr/bin/g++").exists(), reason="needs the system's g++")
def test_the_wrapper_is_cpp17_for_the_systems_compiler(tmp_path):
    (tmp_path / "main.cpp").write_text(PROGRAM)
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", "-c"]
    output_of("/usr/bin/g++", *flags, "-I", INCLUDE, tmp_path / "main.cpp", "-o", tmp_path / "o")
    assert (tmp_path / "o").is_file()


def test_a_failed_allocation_is_a_status_and_the_handle_goes_on(library):
    lines = output_of(sys.executable, "-c", OUT_OF_MEMORY, library, ENCODER).splitlines()
    assert lines[0] == "2 out of memory"
    assert lines[1].startswith("0 ")
