"""A mask means exactly what the graph or the operator's specification says."""

import numpy as np
import pytest
from recipes.builder import Builder

from .oracles import LOWEST, TINY, OnnxRuntime, normal, softmax

HEADS, SIZE = 2, 16
FILLS = [-10000.0, LOWEST]


def qkv_graph(opset=18):
    node = Builder(opset)
    node.input("q", ["batch", HEADS, "queries", SIZE])
    for name in "kv":
        node.input(name, ["batch", HEADS, "keys", SIZE])
    node.output("y", ["batch", HEADS, "queries", SIZE])
    return node


def qkv(queries, keys):
    lengths = {"q": queries, "k": keys, "v": keys}
    return {name: normal(ord(name), 2, HEADS, n, SIZE) for name, n in lengths.items()}


def decomposed(style, fill, nan_guard=False):
    node = qkv_graph()
    mask = node.input("mask", ["batch", 1, "queries", "keys"], bool)
    scores = node("Mul", node("MatMul", "q", node("Transpose", "k", perm=[0, 1, 3, 2])), 0.25)
    if style == "added":
        scores = node("Add", scores, node("Where", mask, 0.0, fill))
    else:
        scores = node("Where", mask, scores, fill)
    weights = node("Softmax", scores, axis=-1)
    if nan_guard:
        weights = node("Where", node("IsNaN", weights), 0.0, weights)
    node("MatMul", weights, "v", output="y")
    return node.model()


def causal_mask(length):
    return np.tile(np.tri(length, dtype=bool), (2, 1, 1, 1))


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("style", ["added", "selected"])
@pytest.mark.parametrize("score", [-20000, 20000])
def test_scores_beyond_the_fill(graphs, style, fill, score):
    """At such scores -10000 hides nothing, and the lowest float still hides everything."""
    inputs = qkv(5, 5) | {"mask": causal_mask(5)}
    inputs["q"][:] = np.eye(SIZE)[0]
    inputs["k"][..., 0] = 4 * score * np.arange(1, 6)
    graphs.agrees(decomposed(style, fill), inputs)


@pytest.mark.parametrize(
    ("style", "fill", "nan_guard"),
    [(style, fill, False) for style in ("added", "selected") for fill in FILLS]
    + [(style, fill, True) for style in ("added", "selected") for fill in (LOWEST, -np.inf)],
)
def test_rows_with_every_key_masked(graphs, style, fill, nan_guard):
    inputs = qkv(70, 70) | {"mask": causal_mask(70)}
    inputs["mask"][0, :, [0, 33, 69]] = False
    inputs["mask"][1, :, :, :3] = False
    # Scores on a coarse grid, since adding -10000 rounds away all but 10 bits of their fraction.
    for name in "qk":
        inputs[name] = np.round(inputs[name] * 4) / 4
    model = decomposed(style, fill, nan_guard)
    graphs.agrees(model, inputs)
    graphs.fuses_attention(model, 1)


@pytest.mark.parametrize("name", ["gpt2", "gpt2-eager", "llama", "gpt2-dynamo18", "bert"])
def test_left_padding_and_holes_in_real_graphs(graphs, name):
    mask = [[1, 1, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1], [1, 0, 1, 0, 0, 1], [0, 0, 0, 0, 0, 0]]
    ids = np.random.default_rng(0).integers(5, 300, (4, 6))
    graphs.agrees(TINY / name, OnnxRuntime(TINY / name).text_inputs(ids, mask))


def specified(inputs, visible):
    """The Attention operator's result, in which a row that sees nothing is zeros."""
    scores = inputs["q"] @ inputs["k"].swapaxes(-1, -2) / SIZE**0.5
    weights = softmax(np.where(visible, scores, LOWEST)) * visible.any(-1, keepdims=True)
    return {"y": (weights @ inputs["v"]).astype(np.float32)}


@pytest.mark.parametrize(("queries", "keys"), [(1, 6), (3, 6), (6, 3)])
def test_causal_without_a_past_starts_at_the_first_key(graphs, queries, keys):
    node = qkv_graph(23)
    node("Attention", "q", "k", "v", output="y", is_causal=1)
    inputs = qkv(queries, keys)
    graphs.agrees(node.model(), inputs, specified(inputs, np.tri(queries, keys, dtype=bool)))


def test_the_attention_operator_zeroes_a_masked_row(graphs):
    node = qkv_graph(23)
    mask = node.input("mask", ["batch", 1, "queries", "keys"], bool)
    node("Attention", "q", "k", "v", mask, output="y")
    inputs = qkv(5, 5) | {"mask": causal_mask(5)}
    inputs["mask"][1, :, 2] = False
    graphs.agrees(node.model(), inputs, specified(inputs, inputs["mask"]))


@pytest.mark.parametrize("spelt_out", [False, True])
def test_a_shift_by_the_maximum_keeps_masked_rows_masked(graphs, spelt_out):
    node = qkv_graph()
    bias = node.input("bias", ["batch", 1, 1, "keys"])
    scores = node("Add", node("MatMul", "q", node("Transpose", "k", perm=[0, 1, 3, 2])), bias)
    shifted = node("Sub", scores, node("ReduceMax", scores, np.array([-1])))
    if spelt_out:
        powers = node("Exp", shifted)
        weights = node("Div", powers, node("ReduceSum", powers, np.array([-1])))
    else:
        weights = node("Softmax", shifted, axis=-1)
    node("MatMul", weights, "v", output="y")
    values = np.array([[0, 0, LOWEST, 0], [LOWEST] * 4], np.float32).reshape(2, 1, 1, 4)
    graphs.agrees(node.model(), qkv(3, 4) | {"bias": values})
    assert graphs.operators(node.model()).keys() <= {"Attention", "View"}


def test_a_selected_mask_hides_keys_that_are_not_numbers(graphs):
    inputs = qkv(5, 5) | {"mask": np.tile(np.arange(5) < 3, (2, 1, 5, 1))}
    inputs["k"][:, :, 3:] = np.nan
    graphs.agrees(decomposed("selected", -np.inf), inputs)
