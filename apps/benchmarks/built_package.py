"""Finds the Python module that a build has left."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any


def import_ingot(build_dir: Path, name: str = "ingot") -> Any:
    """Processes that this one starts find it too."""
    folder = build_dir.resolve() / "python"
    if not (folder / "ingot").is_dir():
        sys.exit(f"{folder}/ingot is missing: run `make build`, or pass --build-dir")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
        paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    return importlib.import_module(name)
