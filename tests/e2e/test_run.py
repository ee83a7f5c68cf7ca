"""`run`: the ways to give it a model and tensors."""

import numpy as np
import pytest

from .oracles import EXACT, TINY, OnnxRuntime, assert_outputs_close

BERT = TINY / "bert"


@pytest.fixture(scope="module")
def oracle():
    return OnnxRuntime(BERT)


@pytest.fixture
def inputs(oracle):
    return oracle.text_inputs([[2, 40, 150, 3], [2, 299, 3, 0]], [[1, 1, 1, 1], [1, 1, 1, 0]])


def test_named_npy_files(run_model, oracle, inputs, tmp_path):
    arguments = []
    for name, value in inputs.items():
        np.save(tmp_path / f"{name}.npy", value)
        arguments += ["-i", f"{name}={tmp_path / name}.npy"]
    run_model("run", BERT / "model.onnx", *arguments, "-o", tmp_path / "out.npz", *EXACT)
    assert_outputs_close(dict(np.load(tmp_path / "out.npz")), oracle(inputs))


def test_compressed_npz_and_a_summary(run_model, inputs, tmp_path):
    np.savez_compressed(tmp_path / "in.npz", **inputs)
    assert "logits" in run_model("run", BERT, "-i", tmp_path / "in.npz").stdout


def test_arrays_in_fortran_order(graphs, oracle, inputs):
    columns_first = {name: np.asfortranarray(value) for name, value in inputs.items()}
    assert_outputs_close(graphs.run(BERT, columns_first), oracle(inputs))


def test_model_under_onnx(graphs, oracle, inputs, tiny_copy):
    folder = tiny_copy("bert")
    (folder / "onnx").mkdir()
    (folder / "model.onnx").rename(folder / "onnx/model.onnx")
    assert_outputs_close(graphs.run(folder, inputs), oracle(inputs))


def test_an_unclear_choice_is_listed(graphs, oracle, inputs, tiny_copy):
    folder = tiny_copy("bert")
    (folder / "model.onnx").rename(folder / "first.onnx")
    (folder / "second.onnx").write_bytes((TINY / "gpt2/model.onnx").read_bytes())
    graphs.refuses(folder, inputs, naming=["first.onnx", "second.onnx"])
    assert_outputs_close(graphs.run(folder, inputs, "--file", "first.onnx"), oracle(inputs))


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("length", [1, 17, 64])
def test_any_length_on_any_number_of_threads(graphs, oracle, length, threads):
    inputs = oracle.text_inputs(np.random.default_rng(length).integers(0, 300, (3, length)))
    assert_outputs_close(graphs.run(BERT, inputs, "--threads", threads), oracle(inputs))
