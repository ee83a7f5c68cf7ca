"""Norms stay finite and accurate on rows that defeat E[x²] - E[x]²."""

import numpy as np
import pytest
from recipes.builder import Builder

from . import spellings
from .oracles import assert_close, normal

WIDTH, EPSILON = 64, 1e-5
# The means and deviations of these rows are exact in f32, so only the method can lose accuracy.
ROWS = {
    "far from zero": 40000 + np.arange(WIDTH),
    "far below zero": -(2**17) + np.arange(WIDTH) % 2,
    "repeated": np.full(WIDTH, 1234.5),
    "zeros": np.zeros(WIDTH),
    "one outlier": 2.0**20 * (np.arange(WIDTH) == 3),
}
GAMMA, BETA = 1 + 0.3 * normal(1, WIDTH), normal(2, WIDTH)


def one_operator(op, *weights, dtype=np.float32, opset=18, **attributes):
    node = Builder(opset)
    x = node.input("x", ["batch", "sequence", WIDTH], dtype)
    node(op, x, *weights, output="y", epsilon=EPSILON, **attributes)
    node.output("y", ["batch", "sequence", WIDTH], dtype)
    return node.model()


def decomposed():
    plain = spellings.plainest(spellings.NORM_PROBLEMS | spellings.NORM_SPELLINGS)
    return spellings.NormSpeller(0, plain | {"width": WIDTH, "epsilon": EPSILON}).build()


def with_skip():
    skip = np.zeros((1, 1, WIDTH))
    return one_operator("SkipLayerNormalization", skip, GAMMA, BETA, domain="com.microsoft")


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize(
    "model",
    [one_operator("LayerNormalization", GAMMA, BETA), decomposed(), with_skip()],
    ids=["operator", "decomposed", "skip"],
)
def test_layer_norm(graphs, model, row):
    x = ROWS[row].astype(np.float64).reshape(1, 1, WIDTH)
    y = (x - x.mean()) / np.sqrt(x.var() + EPSILON) * GAMMA + BETA
    graphs.agrees(model, {"x": x.astype(np.float32)}, {"y": y.astype(np.float32)})


@pytest.mark.parametrize("op", ["RMSNormalization", "SimplifiedLayerNormalization"])
def test_rms_norm_of_values_whose_squares_overflow_fp16(graphs, op):
    x, gamma = (15000 * normal(3, 2, 3, WIDTH)).astype(np.float16), GAMMA.astype(np.float16)
    y = graphs.run(one_operator(op, gamma, dtype=np.float16, opset=23), {"x": x})["y"]
    wide = x.astype(np.float64)
    assert y.dtype == np.float16
    # Two roundings to fp16, of 2^-11 each.
    assert_close(y, wide / np.sqrt((wide**2).mean(-1, keepdims=True)) * gamma, tolerance=2**-10)
