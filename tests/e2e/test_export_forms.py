"""Forms that exporters write, beyond those that every tiny model has."""

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16
from recipes.builder import Builder

from .oracles import TINY, normal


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
