"""Build Ingot, and lay out the self-contained tree that the archive and the wheels come from."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bundle import bundle
from toolchain import ROOT, Toolchain


@dataclass(frozen=True)
class Abi:
    """A kind of Python extension, of which each has a wheel."""

    tag: str
    file_name: str
    environment: str  # of the Python to compile for, inside the toolchain's


STABLE = Abi("cp312-abi3", "_core.abi3.so", ".")
PYTHON_311 = Abi("cp311-cp311", "_core.cpython-311-x86_64-linux-gnu.so", "python3.11")
ABIS = [PYTHON_311, STABLE]


def configure(toolchain: Toolchain, source: Path, build: Path, abi: Abi, *options: str) -> None:
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": toolchain.prefix,
        "Python_EXECUTABLE": toolchain.prefix / abi.environment / "bin/python",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    toolchain.run("cmake", "-G", "Ninja", "-S", source, "-B", build, *definitions, *options)


def build_extension(toolchain: Toolchain, build: Path, abi: Abi) -> Path:
    if abi != STABLE:
        library, build = f"-Dingot_DIR={build}", build / abi.environment
        if not (build / "build.ninja").exists():
            configure(toolchain, ROOT / "tools/package/extension", build, abi, library)
    toolchain.run("cmake", "--build", build, "--target", "ingot_python_core")
    return build / "python/ingot" / abi.file_name


def stage(toolchain: Toolchain, build: Path, abis: Iterable[Abi]) -> Path:
    """Takes a configured build folder. The extensions go at the top of the tree that it returns."""
    tree = build / "staged"
    shutil.rmtree(tree, ignore_errors=True)
    toolchain.run("cmake", "--build", build, "--target", "installed_targets")
    extensions = [build_extension(toolchain, build, abi) for abi in abis]
    for component in "runtime", "development":
        toolchain.output("cmake", "--install", build, "--prefix", tree, "--component", component)
    for extension in extensions:
        shutil.copy(extension, tree)
    bundle(tree, toolchain, compiled_in=["nanobind"])
    return tree
