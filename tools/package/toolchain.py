"""The conda environment that built Ingot: its programs, and the package that owns each file."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PLATFORM = "manylinux_2_28_x86_64"  # as the sysroot of environment.yml
TARGET = "x86_64-conda-linux-gnu"


@dataclass(frozen=True)
class Toolchain:
    prefix: Path

    def environment(self) -> dict[str, str]:
        # pip points PYTHONPATH at libraries for its own Python, which is not the toolchain's.
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return inherited | {
            "PATH": f"{self.prefix}/bin{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            "CC": f"{self.prefix}/bin/{TARGET}-gcc",
            "CXX": f"{self.prefix}/bin/{TARGET}-g++",
        }

    def run(self, *command: str | Path) -> None:
        subprocess.run(command, env=self.environment(), check=True)

    def output(self, *command: str | Path) -> str:
        return subprocess.check_output(command, env=self.environment(), text=True)

    def packages(self) -> dict[str, Any]:
        """conda's record of each, by name."""
        records = (json.loads(path.read_text()) for path in self.prefix.glob("conda-meta/*.json"))
        return {record["name"]: record for record in records}
