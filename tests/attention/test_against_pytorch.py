"""A seeded sample of the attention call and the layer, against PyTorch in f64."""

import ingot
import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.attention.bias import causal_lower_right

LEVELS = ["exact", "high", "fast"]


def assert_promise_kept(found, expected, level):
    expected = expected.detach().numpy()
    if level == "exact":
        assert np.abs(found - expected).max() <= 1e-4 * np.abs(expected).max()
    else:
        error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        assert error <= {"high": 0.005, "fast": 0.08}[level]


def wide(*arrays):
    return [torch.from_numpy(array).double() for array in arrays]


def attend(level, *arrays, **options):
    return ingot.attention(*arrays, layout="bhsd", precision=level, **options)


def random_heads(random, heads, kv_heads):
    queries, keys = random.integers(1, 80), random.integers(80, 700)
    size, value_size = 2 * random.integers(2, 40, 2)
    shapes = [(heads, queries, size), (kv_heads, keys, size), (kv_heads, keys, value_size)]
    return [random.standard_normal((2, *shape), np.float32) for shape in shapes]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("kv_heads", [1, 2, 6])
@pytest.mark.parametrize("mask", ["none", "top left", "bottom right", "boolean", "bias"])
def test_the_call(level, kv_heads, mask):
    random = np.random.default_rng([kv_heads, len(mask)])
    arrays = random_heads(random, 6, kv_heads)
    shape = (arrays[0].shape[2], arrays[1].shape[2])
    visible = random.random((2, 1, *shape)) < 0.5
    visible[0, 0, 0] = False
    bias = random.standard_normal((1, 6, *shape), np.float32)
    ours, theirs = {
        "none": ({"scale": 0.1}, {"scale": 0.1}),
        "top left": ({"causal": True}, {"is_causal": True}),
        "bottom right": (
            {"causal": True, "alignment": "bottom_right"},
            {"attn_mask": causal_lower_right(*shape)},
        ),
        "boolean": (
            {"mask": visible},
            {"attn_mask": torch.from_numpy(visible)},
        ),
        "bias": ({"bias": bias}, {"attn_mask": wide(bias)[0]}),
    }[mask]
    expected = functional.scaled_dot_product_attention(*wide(*arrays), enable_gqa=True, **theirs)
    assert_promise_kept(attend(level, *arrays, **ours), expected, level)


@pytest.mark.parametrize("heads", [1, 5, 8, 12])
def test_default_slopes_are_those_of_transformers(heads):
    from transformers.models.bloom.modeling_bloom import build_alibi_tensor

    arrays = random_heads(np.random.default_rng(heads), heads, heads)
    queries, keys = arrays[0].shape[2], arrays[1].shape[2]
    bias = build_alibi_tensor(torch.ones(1, keys), heads, torch.float64)
    bias = bias + torch.full((queries, keys), -torch.inf).triu(1)
    expected = functional.scaled_dot_product_attention(*wide(*arrays), bias)
    assert_promise_kept(attend("exact", *arrays, causal=True, alibi=True), expected, "exact")


@pytest.mark.parametrize("interleaved", [False, True])
def test_norms_and_then_rotary_positions(interleaved):
    arrays = random_heads(np.random.default_rng(0), 2, 2)
    size = arrays[0].shape[3]

    def turned(heads):
        angles = torch.outer(
            torch.arange(heads.shape[2]).double(),
            1e4 ** -(torch.arange(0, size, 2).double() / size),
        )
        tables = (table.expand(2, -1, -1) for table in (angles.cos(), angles.sin()))
        return torch.onnx.ops.rotary_embedding(heads, *tables, interleaved=interleaved)

    query, key, value = wide(*arrays)
    query, key = (
        functional.rms_norm(query, [size], eps=1e-6),
        functional.layer_norm(key, [size], eps=1e-6),
    )
    expected = functional.scaled_dot_product_attention(turned(query), turned(key), value)
    fields = {
        "query_norm": {"kind": "rms"},
        "key_norm": {"kind": "layer"},
        "rotary": {"interleaved": interleaved},
    }
    assert_promise_kept(attend("exact", *arrays, **fields), expected, "exact")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("source_width", [0, 40])
def test_the_layer(level, source_width):
    torch.manual_seed(0)
    width = source_width or 96
    layer = torch.nn.MultiheadAttention(96, 4, kdim=width, vdim=width, batch_first=True)
    layer.requires_grad_(False)
    for bias in (layer.in_proj_bias, layer.out_proj.bias):
        bias.normal_(std=0.1)
    tokens = torch.randn(3, 21, 96).numpy()
    source = torch.randn(3, 70, width).numpy() if source_width else tokens
    separate = [layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight]
    weights = [
        *(separate if source_width else layer.in_proj_weight.chunk(3)),
        layer.out_proj.weight,
    ]
    biases = [*layer.in_proj_bias.chunk(3), layer.out_proj.bias]
    names = ["query", "key", "value", "output"]
    given = dict(zip([*names, *(f"{name}_bias" for name in names)], weights + biases, strict=True))
    ours = ingot.MultiHeadAttention(4, cross=source_width > 0, precision=level, **given)
    found = ours(tokens, source=source if source_width else None)
    assert_promise_kept(found, layer.double()(*wide(tokens, source, source))[0], level)
