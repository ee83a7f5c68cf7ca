"""Runs a script under transformers 5, which the dynamo exporter needs and Optimum cannot use."""

import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".cache/transformers5"
REQUIREMENT = "transformers==5.27.*"


def is_active() -> bool:
    return version("transformers").startswith("5.")


def install() -> None:
    FOLDER.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
        target = Path(scratch) / FOLDER.name
        # It would shadow the NumPy that PyTorch and ONNX Runtime are installed with.
        numpy = f"numpy=={version('numpy')}"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
        subprocess.run([*pip, "--target", target, REQUIREMENT, numpy], check=True)
        target.rename(FOLDER)


def run(*arguments: str | Path) -> None:
    if not FOLDER.exists():
        install()
    environment = os.environ | {"PYTHONPATH": str(FOLDER)}
    subprocess.run([sys.executable, *arguments], env=environment, check=True)
