"""The archive, moved, with the system's own compiler and the checkout out of reach."""

import shlex
from pathlib import Path

import pytest

from .jobs import CONTINUATION, ENCODER, PROMPT, check_command, check_search, check_stream

pytestmark = pytest.mark.slow

# Streams, locales and exceptions are where two copies of libstdc++ would cross.
HOST = r"""
#include <dlfcn.h>
#include <ingot/ingot.h>
#include <iostream>
#include <regex>
#include <sstream>
int main(int, char** words) {
  std::ostringstream text;
  text << 1.5 << ' ' << std::regex_match("ab", std::regex("a.")) << ' ';
  try {
    ingot::Model("/absent.onnx");
  } catch (const ingot::Error&) {
    text << "refused ";
  }
  text << ingot::Embedder(words[1]).encode({"the mill"}).empty() << ' ';
  Dl_info found{};
  dladdr(dlsym(RTLD_DEFAULT, "__cxa_throw"), &found);
  std::cout << text.str() << std::filesystem::path(found.dli_fname).filename().string();
}
"""


def needs(*programs):
    missing = [name for name in programs if not Path("/usr/bin", name).exists()]
    return pytest.mark.skipif(bool(missing), reason=f"needs the system's {missing}")


def test_its_command_runs(outside, archive):
    (outside.folder / "linked-run-model").symlink_to(archive / "bin/run-model")
    check_command(outside, "./linked-run-model")


@needs("cmake", "g++")
def test_a_cmake_project_links_it_and_runs(outside, archive):
    source = archive / "share/ingot/examples"
    outside("cmake", "-S", source, "-B", "examples", f"-DCMAKE_PREFIX_PATH={archive}")
    outside("cmake", "--build", "examples")
    check_search(outside, "examples/semantic-search", outside.models, outside.folder)
    text = outside("examples/stream-text", outside.models / "exported/gpt2", PROMPT)
    assert text.startswith(CONTINUATION)


def flags_of(outside, archive):
    folder = str(archive / "lib/pkgconfig")
    return shlex.split(outside("pkg-config", "--cflags", "--libs", "ingot", PKG_CONFIG_PATH=folder))


@needs("pkg-config", "gcc")
def test_pkg_config_serves_c(outside, archive):
    source = archive / "share/ingot/examples/stream_text.c"
    outside("gcc", "-std=c99", source, *flags_of(outside, archive), "-o", "stream")
    check_stream(outside, "./stream", outside.models)


@needs("pkg-config", "g++")
def test_the_host_keeps_its_own_libstdcxx(outside, archive):
    (outside.folder / "host.cpp").write_text(HOST)
    outside("g++", "-std=c++17", "host.cpp", *flags_of(outside, archive), "-ldl", "-o", "host")
    assert outside("./host", outside.models / ENCODER) == "1.5 1 refused 0 libstdc++.so.6"
