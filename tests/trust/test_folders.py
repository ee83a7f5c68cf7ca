"""Nothing in a model's folder leads outside it, or makes Ingot wait."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from recipes.builder import Builder

from ..e2e.oracles import TINY

ENCODER = "bert-opset11"


def set_pooling_path(folder, path):
    modules = json.loads((folder / "modules.json").read_text())
    modules[1]["path"] = path
    (folder / "modules.json").write_text(json.dumps(modules))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("../outside", "leaves"),
        ("1_Pooling/../../outside", "leaves"),
        ("OUTSIDE", "absolute"),
        ("..\0", "NUL"),
        ("linked folder", "outside the model's folder"),
        ("linked file", "outside the model's folder"),
    ],
)
def test_a_modules_path_stays_inside(run_model, tiny_copy, tmp_path, path, cause):
    folder = tiny_copy(ENCODER)
    outside = shutil.copytree(folder / "1_Pooling", tmp_path / "outside")
    (folder / "linked folder").symlink_to(outside)
    (folder / "linked file").mkdir()
    (folder / "linked file/config.json").symlink_to(outside / "config.json")
    set_pooling_path(folder, path.replace("OUTSIDE", str(outside)))
    run_model.refuses("embed", folder, "a", naming=["modules.json", cause])


def test_modules_may_link_into_a_hub_cache(run_model, tiny_copy, tmp_path):
    folder, blobs = tiny_copy(ENCODER), tmp_path / "blobs"
    blobs.mkdir()
    for number, file in enumerate([path for path in folder.rglob("*") if path.is_file()]):
        file.symlink_to(file.rename(blobs / str(number)))
    assert run_model.json("embed", folder, "a") == run_model.json("embed", TINY / ENCODER, "a")


@pytest.mark.parametrize("name", ["../y", "a/../../y", "..\\y"])
def test_no_name_in_an_archive_leads_upwards(graphs, name):
    node = Builder()
    node.output(node("Neg", node.input("x", [1]), output=name), [1])
    graphs.refuses(node.model(), {"x": np.float32([1])}, cause=[r"cannot be written to an \.npz"])


def with_external_data(folder):
    model = onnx.load(folder / "model.onnx")
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="data")
    return folder


ODD_FILES = {
    "pipe": os.mkfifo,
    "endless device": lambda path: path.symlink_to("/dev/zero"),
    "folder": os.mkdir,
    "loop of links": lambda path: path.symlink_to(path.name),
}
OPTIONAL = ["config.json", "tokenizer_config.json", "generation_config.json", "modules.json"]


@pytest.mark.parametrize("kind", ODD_FILES)
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, ["embed", "a"]) for name in ["model.onnx", "data", "tokenizer.json"]),
        ("1_Pooling/config.json", ["embed", "a"]),
        ("test_data_set_0/input_0.pb", ["check"]),
    ],
)
def test_a_needed_file_that_is_no_regular_file(run_model, tiny_copy, name, arguments, kind):
    folder = with_external_data(tiny_copy(ENCODER))
    (folder / name).unlink()
    ODD_FILES[kind](folder / name)
    command = [run_model.program, arguments[0], folder, *arguments[1:]]
    result = subprocess.run(command, capture_output=True, timeout=120)
    assert result.returncode == 2 or (arguments == ["check"] and result.returncode == 1)


@pytest.mark.parametrize("kind", ODD_FILES)
def test_an_optional_one_counts_as_absent(run_model, tiny_copy, kind):
    folder = tiny_copy("llama")
    command = ["generate", folder, "the mill", "--max-tokens", 2]
    for name in OPTIONAL:
        (folder / name).unlink(missing_ok=True)
    expected = run_model(*command).stdout
    for name in OPTIONAL:
        ODD_FILES[kind](folder / name)
    assert run_model(*command, timeout=120).stdout == expected


def test_a_full_disk_is_an_error(run_model):
    run_model.refuses("embed", TINY / ENCODER, "a", "-o", "/dev/full", cause=["No space left"])
