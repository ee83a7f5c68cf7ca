"""`run` reads arrays as NumPy saves them, and NumPy reads what it writes."""

import os
import resource
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def save_identity(path, arrays):
    """A model that gives each input back, as NAME/out."""

    def port(name, array):
        element = helper.np_dtype_to_tensor_dtype(array.dtype.newbyteorder("="))
        return helper.make_tensor_value_info(name, element, array.shape)

    nodes = [helper.make_node("Identity", [name], [f"{name}/out"]) for name in arrays]
    inputs = [port(name, array) for name, array in arrays.items()]
    outputs = [port(f"{name}/out", array) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "identity", inputs, outputs)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)
    return path


def random_arrays(seed):
    rng, arrays = np.random.default_rng(seed), {}
    for number, code in enumerate(TYPES * 4):
        shape = rng.choice([0, 1, 2, 3, 5], rng.integers(0, 5), p=[0.08, 0.2, 0.24, 0.24, 0.24])
        dtype = np.dtype(code).newbyteorder(rng.choice(["<", ">"]))
        values = rng.integers(0, 2 if code == "?" else 120, shape)
        arrays[f"é {number}"] = np.array(values, dtype, order=rng.choice(["C", "F"]))
    return arrays


@pytest.mark.parametrize(("seed", "save"), [(0, np.savez), (1, np.savez_compressed)])
def test_any_type_shape_and_order(run_model, tmp_path, seed, save):
    arrays = random_arrays(seed)
    save(tmp_path / "in.npz", **arrays)
    model = save_identity(tmp_path / "model.onnx", arrays)
    run_model("run", model, "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as outputs:
        for name, array in arrays.items():
            native = array.astype(array.dtype.newbyteorder("="))
            np.testing.assert_array_equal(outputs[f"{name}/out"], native, strict=True)


VALUES = np.arange(6000, dtype=np.float32).reshape(2, 3000)


@pytest.fixture
def model(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    return save_identity(tmp_path / "model.onnx", {"x": VALUES})


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version_through_a_pipe(run_model, model, tmp_path, version):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, VALUES, version)
    result = run_model("run", model, "-i", "x=-", stdin=(tmp_path / "x.npy").read_bytes())
    assert "[2, 3000]  min 0, max 5999, mean 2999.5" in result.stdout


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array(["a"]), "<U1"),
        (np.array([None]), r"\|O"),
        (np.array([1j]), "<c16"),
        (np.zeros(1, [("a", "f4")]), "records"),
    ],
)
def test_an_array_that_is_not_of_numbers(run_model, model, tmp_path, array, cause):
    np.save(tmp_path / "x.npy", array)
    run_model.refuses("run", model, "-i", tmp_path / "x.npy", naming=["x.npy"], cause=[cause])


@pytest.mark.parametrize("damage", ["cut", "changed"])
def test_a_damaged_archive(run_model, model, tmp_path, damage):
    path = tmp_path / "in.npz"
    np.savez(path, x=VALUES)
    contents = path.read_bytes()
    path.write_bytes(contents[:9000] + (b"\xff" + contents[9001:] if damage == "changed" else b""))
    run_model.refuses("run", model, "-i", path, naming=["in.npz"], cause=["truncated|CRC"])


def test_unknown_and_repeated_names(run_model, model, tmp_path):
    file = tmp_path / "x.npy"
    run_model.refuses("run", model, "-i", f"y={file}", naming=['"y"', '"x"'])
    run_model.refuses("run", model, "-i", file, "-i", f"x={file}", naming=['"x"'], cause=["twice"])


def test_a_write_that_fails_leaves_nothing(run_model, model, tmp_path):
    before = set(tmp_path.iterdir())
    command = [run_model.program, "run", model, "-i", tmp_path / "x.npy", "-o", tmp_path / "o.npz"]
    result = subprocess.run(
        command,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert result.returncode == 2
    assert b"o.npz" in result.stderr
    assert set(tmp_path.iterdir()) == before


def test_a_link_and_a_pipe_are_written_through(run_model, model, tmp_path):
    link, pipe, target = tmp_path / "link.npz", tmp_path / "pipe", tmp_path / "target.npz"
    target.touch(0o600)
    link.symlink_to(target)
    run_model("run", model, "-i", tmp_path / "x.npy", "-o", link)
    assert link.is_symlink()
    assert zipfile.is_zipfile(target)
    assert target.stat().st_mode & 0o777 == 0o600

    os.mkfifo(pipe)
    with target.open("wb") as copy, subprocess.Popen(["cat", pipe], stdout=copy):
        run_model("run", model, "-i", tmp_path / "x.npy", "-o", pipe)
    assert pipe.is_fifo()
    np.testing.assert_array_equal(np.load(target)["x/out"], VALUES)
