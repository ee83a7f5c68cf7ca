"""Give hatchling a wheel's compiled files, from `make package` or, under pip, built from source."""

import os
import platform
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

from licences import FOLDER as LICENCES
from stage import ABIS, PYTHON_311, STABLE, Abi, configure, stage
from toolchain import PLATFORM, ROOT, Toolchain


def abi_of_this_python() -> Abi:
    system = platform.system(), platform.machine(), platform.libc_ver()[0]
    if system != ("Linux", "x86_64", "glibc"):
        raise RuntimeError(f"Ingot needs Linux on x86_64 with glibc, found {' '.join(system)}")
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise RuntimeError(f"Ingot needs CPython with the GIL, found {sys.version}")
    return PYTHON_311 if sys.version_info < (3, 12) else STABLE


def install(prefix: Path, *options: str) -> None:
    # An environment that make installed has all that is needed, and must not shrink.
    if not (prefix / "installed").exists():
        script = ROOT / "tools/install_env.py"
        command = [sys.executable, str(script), str(ROOT / "environment.yml"), str(prefix)]
        subprocess.run([*command, *options], check=True)


def build_from_source(abi: Abi) -> Path:
    toolchain, build = Toolchain(ROOT / ".env"), ROOT / "build-wheel"
    install(toolchain.prefix, "--build-only")
    if abi == PYTHON_311:
        install(toolchain.prefix / abi.environment, "--only", "python=3.11")
    configure(toolchain, ROOT, build, STABLE, "-DINGOT_TESTS=OFF")
    return stage(toolchain, build, [abi])


class CompiledFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("to work on Ingot, `make build` and set PYTHONPATH=build/python")
        if "INGOT_STAGED_TREE" in os.environ:
            abi = next(abi for abi in ABIS if abi.tag == os.environ["INGOT_WHEEL_ABI"])
            tree = Path(os.environ["INGOT_STAGED_TREE"])
        else:
            abi = abi_of_this_python()
            tree = build_from_source(abi)

        # A wheel has no links, and no use for the files that C programs build with.
        libraries = [path for path in tree.glob("lib/*.so*") if not path.is_symlink()]
        paths = [tree / abi.file_name, tree / "bin", tree / "lib/ingot", *libraries]
        files = {str(path): f"ingot/{path.relative_to(tree)}" for path in paths}
        files[str(tree / LICENCES)] = f"ingot_runtime-{self.metadata.version}.dist-info/licenses"
        build_data["force_include"].update(files)
        build_data.update(tag=f"{abi.tag}-{PLATFORM}", pure_python=False)
