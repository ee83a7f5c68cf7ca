"""What the module adds to the attention call: layouts, strides and checks of shapes.

tests/attention/ compares its arithmetic with PyTorch's.
"""

import tracemalloc

import ingot
import numpy as np
import pytest
import torch

from tests.e2e.oracles import assert_close, normal, softmax

Q, K, V = normal(0, 2, 5, 4, 8), normal(1, 2, 7, 4, 8), normal(2, 2, 7, 4, 6)


def scores(q, k):
    return np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(q.shape[-1])


def expected(q, k, v):
    return np.einsum("bhqk,bkhd->bqhd", softmax(scores(q, k)), v)


@pytest.fixture(scope="module")
def attend():
    return ingot.Attention(4, 8, value_size=6, precision="exact")


@pytest.mark.parametrize("layout", ["bshd", "sbhd", "bhsd"])
@pytest.mark.parametrize(
    "form", [np.asarray, np.ascontiguousarray, np.asfortranarray, torch.tensor]
)
def test_layouts(attend, layout, form):
    def arranged(array):
        return np.einsum(f"bshd->{layout}", array)

    found, sums = attend.with_log_sum_exp(*(form(arranged(x)) for x in (Q, K, V)), layout=layout)
    assert_close(found, arranged(expected(Q, K, V)))
    assert_close(sums, np.log(np.exp(scores(Q, K)).sum(-1)))


def test_strides_of_any_sign(attend):
    for k in K[:, ::-1], *(np.broadcast_to(part, K.shape) for part in (K[:1], K[0, 0, 0])):
        assert_close(attend(Q, k, V), expected(Q, k, V))
    assert attend(Q[:0], K[:0], V[:0]).shape == (0, 5, 4, 6)


def test_sequences_of_their_own_lengths(attend):
    padded = attend(Q, K, V, query_lengths=[5, 2], key_lengths=[7, 3])
    assert_close(padded[1:, :2], expected(Q[1:, :2], K[1:, :3], V[1:, :3]))
    assert not padded[1, 2:].any()
    q, k, v = (np.concatenate([x[0], x[1, :n]]) for x, n in [(Q, 2), (K, 3), (V, 3)])
    packed = attend(q, k, v, layout="thd", query_lengths=[5, 2], key_offsets=[0, 7, 10])
    assert_close(packed, np.concatenate([padded[0], padded[1, :2]]))
    assert_close(attend(Q[0], K[0], V[0], layout="thd"), padded[0])


def test_parts_of_one_projection_are_read_in_place():
    joined, out = normal(0, 1, 512, 3, 4, 32), torch.empty(1, 512, 4, 32)
    parts = [joined[:, :, part] for part in range(3)]
    tracemalloc.start()
    try:
        ingot.attention(*parts, out=out, precision="exact")
        assert tracemalloc.get_traced_memory()[1] < parts[0].nbytes / 4
    finally:
        tracemalloc.stop()
    assert_close(out, expected(*parts))


def test_rotary_positions():
    angles = (np.arange(5) + np.array([[0], [9]]))[..., None, None] * 100 ** -(np.arange(4) / 4)
    turned = (Q[..., :4] + 1j * Q[..., 4:]) * np.exp(1j * angles)
    rotary, in_place = ingot.RotaryEmbedding(4, 8, base=100), Q.copy()
    rotary(in_place, starts=[0, 9], out=in_place)
    for found in in_place, rotary(Q, starts=[0, 9]):
        assert_close(found, np.concatenate([turned.real, turned.imag], -1))


def test_a_layer_goes_on_from_its_cache():
    weights = {name: normal(len(name), 16, 16) / 4 for name in ("query", "key", "value", "output")}
    layer, tokens = (
        ingot.MultiHeadAttention(2, causal=True, rotary={}, **weights),
        normal(0, 1, 9, 16),
    )
    parts = [layer(tokens[:, :6], ids=[7])[0], layer(tokens[0, 6:], lengths=[3], ids=[7])]
    np.testing.assert_array_equal(np.concatenate(parts), layer(tokens)[0])
    assert layer.cached(7) == 9
    layer.release(7)
    assert layer.cached(7) == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"query": Q[0]}, "query: expected the axes bshd"),
        ({"key": K[:, :, :2]}, r"key.*\[2, 7, 4, 8\], found \[2, 7, 2, 8\]"),
        ({"value": V[:, :6]}, "value"),
        ({"layout": "hd"}, "choose from bshd"),
        ({"key_lengths": [7]}, "2 values"),
        ({"key_lengths": []}, "key_lengths is empty"),
        ({"key_lengths": [7, 8]}, "8"),
        ({"mask": np.zeros((5, 7), np.float32)}, "bool"),
        ({"bias": np.zeros((5, 6), np.float32)}, "bias"),
        ({"out": np.zeros((2, 5, 4, 6))}, "float32"),
        ({"out": V[:, :5]}, "overlaps"),
    ],
)
def test_mistakes_are_named(attend, changes, cause):
    with pytest.raises(ingot.Error, match=cause):
        attend(**{"query": Q, "key": K, "value": V} | changes)


def test_fractions_are_no_lengths():
    heads = np.ones((2, 3, 1, 8), np.float32)
    with pytest.raises(ingot.Error, match="int64, found float64"):
        ingot.attention(heads, heads, heads, query_lengths=[1.7, 2])
