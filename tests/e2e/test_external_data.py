"""Weights outside the model file load from beside it, and from nowhere else."""

import numpy as np
import onnx
import pytest
from recipes.builder import Builder

from .oracles import TINY, OnnxRuntime, normal

TABLE = normal(0, 4, 1024)
INPUTS = {"rows": np.array([-1, -4, -2])}
EXPECTED = {"y": TABLE[INPUTS["rows"]]}


def save_lookup(folder, rows=4, **external):
    """A model that reads rows from a table kept in another file."""
    node = Builder()
    node("Gather", "table", node.input("rows", ["count"], np.int64), output="y")
    node.output("y", ["count", 1024])
    table = node.graph.initializer.add(
        name="table",
        dims=[rows, 1024],
        data_type=onnx.TensorProto.FLOAT,
        data_location=onnx.TensorProto.EXTERNAL,
    )
    for key, value in external.items():
        table.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(node.model().SerializeToString())
    return folder / "model.onnx"


def write_table(path, offset=0):
    """What comes before the table is a hole, which takes no space on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.seek(offset)
        file.write(TABLE.tobytes())


def test_model_and_data_linked_into_a_hub_cache(graphs, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    model = onnx.load(TINY / "bert/model.onnx")
    onnx.save(model, blobs / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    for name, blob in [("model.onnx", "5f1c"), ("model.onnx_data", "a94e")]:
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    oracle = OnnxRuntime(TINY / "bert")
    inputs = oracle.text_inputs([[2, 40, 150, 3]])
    graphs.agrees(snapshot.parent, inputs, oracle(inputs))


@pytest.mark.parametrize("location", ["weights", "data/weights", "weights..v2"])
def test_no_offset_or_length(graphs, tmp_path, location):
    write_table(tmp_path / location)
    graphs.agrees(save_lookup(tmp_path, location=location), INPUTS, EXPECTED)


@pytest.mark.parametrize("offset", [3, 2**31 + 4, 2**32 + 4096])
def test_unaligned_and_large_offsets(graphs, tmp_path, offset):
    write_table(tmp_path / "weights", offset)
    model = save_lookup(tmp_path, location="weights", offset=offset, length=TABLE.nbytes)
    graphs.agrees(model, INPUTS, EXPECTED)


@pytest.mark.slow
def test_one_tensor_over_2_gb(graphs, tmp_path):
    rows = 600_000
    write_table(tmp_path / "weights", (rows - len(TABLE)) * TABLE[0].nbytes)
    graphs.agrees(save_lookup(tmp_path, rows, location="weights"), INPUTS, EXPECTED)


@pytest.mark.parametrize("location", ["../weights", "data/../../weights", "absolute"])
def test_a_location_outside_the_folder_is_refused(graphs, tmp_path, location):
    write_table(tmp_path / "weights")
    (tmp_path / "model/data").mkdir(parents=True)
    location = str(tmp_path / "weights") if location == "absolute" else location
    model = save_lookup(tmp_path / "model", location=location)
    graphs.refuses(model, INPUTS, naming=[location], cause=["outside|inside|absolute|relative"])


@pytest.mark.parametrize(
    "extent",
    [
        {"offset": 4},
        {"offset": 10**9, "length": TABLE.nbytes},
        {"offset": 2**64 - 8, "length": TABLE.nbytes},
        {"offset": -4},
        {"offset": "four"},
        {"length": TABLE.nbytes + 4},
        {"length": TABLE.nbytes - 4},
    ],
    ids=str,
)
def test_an_extent_that_does_not_fit_is_refused(graphs, tmp_path, extent):
    write_table(tmp_path / "weights")
    model = save_lookup(tmp_path, location="weights", **extent)
    graphs.refuses(model, INPUTS, cause=["table|weights", "offset|length|bytes|end"])


def test_missing_data_is_named(graphs, tmp_path):
    graphs.refuses(save_lookup(tmp_path, location="weights.bin"), INPUTS, naming=["weights.bin"])
