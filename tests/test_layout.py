"""A folder includes only the folders after it, and no source is keyed to a model's name."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ["apps", "api", "text", "engine", "loader", "fusion", "ops", "runtime"]


def sources(folder):
    paths = [
        p for p in (ROOT / folder).rglob("*") if p.suffix in {".c", ".cpp", ".h", ".cu", ".cuh"}
    ]
    assert paths
    return paths


def includes(folder):
    return {
        name
        for path in sources(folder)
        for name in re.findall(r'^#include [<"]([^>"]+)', path.read_text(), re.MULTILINE)
    }


@pytest.mark.parametrize("folder", FOLDERS)
def test_includes_point_one_way(folder):
    used = {name.split("/")[0] for name in includes(folder)} & set(FOLDERS)
    allowed = ["apps"] if folder == "apps" else FOLDERS[FOLDERS.index(folder) :]
    assert used <= set(allowed)


def test_the_runtime_knows_no_format_and_no_kernel_library():
    assert not [name for name in includes("runtime") if re.search("onnx|dnnl|hwy|Eigen", name)]


@pytest.mark.parametrize("folder", ["engine", "loader", "fusion", "ops", "runtime"])
def test_no_model_family_or_exporter_is_named(folder):
    names = re.compile(
        r"\b(\w*bert\w*|gpt\w*|llama|t5|vit|mpnet|megatron|optimum|dynamo|torchscript)\b", re.I
    )
    assert not [(p.name, found) for p in sources(folder) for found in names.findall(p.read_text())]


def test_no_two_headers_define_one_type():
    """The linker would keep one's inline functions for both, in silence."""
    names = Counter()
    for path in (p for folder in FOLDERS for p in sources(folder) if p.suffix == ".h"):
        text = path.read_text()
        space = re.findall(r"^(?:inline )?namespace (\S+)", text, re.MULTILINE)
        defined = re.findall(r"^(?:struct|class) (\w+) (?:final )?[:{]", text, re.MULTILINE)
        names.update((*space, name) for name in defined)
    assert [name for name, count in names.items() if count > 1] == []
