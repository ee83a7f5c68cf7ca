"""Forms that exporters write, beyond those that every tiny model has."""

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16
from recipes.builder import Builder

from .oracles import LOWEST, TINY, normal
from .test_masks import qkv, qkv_graph


def test_a_reshape_shows_that_two_sizes_are_equal(graphs):
    """A mask may be longer than the ids, until it is reshaped to their sizes."""
    node = Builder()
    ids = node.input("input_ids", ["batch", "sequence"], np.int64)
    mask = node.input("attention_mask", ["batch", "sequence"], np.int64)
    sizes = node("Concat", node("Shape", ids, end=1), [1], node("Shape", ids, start=1), axis=0)
    node("Reshape", mask, sizes, output=node.output("y", ["batch", 1, "sequence"], np.int64))
    assert "Shape" not in graphs.operators(node.model())
    values = np.arange(6).reshape(2, 3)
    graphs.agrees(node.model(), {"input_ids": values, "attention_mask": values + 1})


def test_empty_tensors_reshape_whatever_their_other_sizes(graphs):
    node = Builder()
    x, like = node.input("x", ["rows", "a"]), node.input("like", ["rows", "b"])
    node("Reshape", x, node("Shape", like), allowzero=1, output=node.output("y", ["rows", "b"]))
    result = graphs.run(node.model(), {"x": normal(0, 0, 3), "like": normal(0, 0, 5)})
    assert result["y"].shape == (0, 5)


@pytest.mark.parametrize("name", ["gpt2", "megatron-gpt2"])
def test_an_fp16_decoder_has_a_cache(run_model, tiny_copy, name):
    folder = tiny_copy(name)
    onnx.save(convert_float_to_float16(onnx.load(folder / "model.onnx")), folder / "model.onnx")
    report = run_model.json("inspect", folder, "--json")
    assert {value["type"] for value in report["outputs"]} == {"float16"}
    assert report["text"]["cached"]


def test_a_decoder_with_stacked_pasts_has_a_cache(run_model):
    assert run_model.json("inspect", TINY / "megatron-gpt2", "--json")["text"]["cached"]


def attention_with(make_bias):
    """`make_bias` gets the queries' and the keys' positions, both counted from the first key."""
    node = qkv_graph()
    queries, keys = (node("Gather", node("Shape", name), 2) for name in "qk")
    rows = node("Unsqueeze", node("Range", node("Sub", keys, queries), keys, 1), [1])
    bias = make_bias(node, rows, node("Range", 0, keys, 1))
    scores = node("Add", node("MatMul", "q", node("Transpose", "k", perm=[0, 1, 3, 2])), bias)
    node("MatMul", node("Softmax", scores, axis=-1), "v", output="y")
    return node.model()


def assert_only_a_band(graphs, model):
    assert graphs.operators(model).keys() <= {"Attention", "View"}
    for queries, keys in [(9, 9), (3, 70), (1, 2)]:
        graphs.agrees(model, qkv(queries, keys))


@pytest.mark.parametrize("test", ["Less", "LessOrEqual", "Greater", "GreaterOrEqual"])
def test_a_window_on_both_sides_is_a_band(graphs, test):
    def bias(node, rows, columns):
        branches = (0.0, LOWEST) if test.startswith("Less") else (LOWEST, 0.0)
        return node("Where", node(test, node("Abs", node("Sub", rows, columns)), 2), *branches)

    assert_only_a_band(graphs, attention_with(bias))


def test_a_triangle_times_a_causal_test_is_a_band(graphs):
    """The triangle ignores the past, so it is too large, and the product trims it."""

    def bias(node, rows, columns):
        later = node("Cast", node("Greater", columns, rows), to=onnx.TensorProto.FLOAT)
        everywhere = node("Expand", LOWEST, node("Shape", later))
        return node("Mul", node("Trilu", everywhere, 1), later)

    assert_only_a_band(graphs, attention_with(bias))


def test_infinity_times_zero_stays_nan(graphs):
    node = Builder()
    choice = node("Where", node.input("c", [2], bool), np.inf, 1.0)
    node("Mul", choice, 0.0, output=node.output("y", [2]))
    result = graphs.run(node.model(), {"c": np.array([True, False])})
    np.testing.assert_array_equal(result["y"], [np.nan, 0])


def test_a_deep_product_rounds_no_worse_than_a_shallow_one(graphs):
    """A decoder's thirty layers can amplify this error beyond the promise of `exact`."""
    x, weights = normal(1, 20, 3072), normal(2, 3072, 96)
    node = Builder()
    node("MatMul", node.input("x", x.shape), weights, output=node.output("y", [20, 96]))
    expected = x.astype(np.float64) @ weights
    error = graphs.run(node.model(), {"x": x})["y"] - expected
    assert error.std() / expected.std() < 3e-7  # One running sum gives 1e-6.
