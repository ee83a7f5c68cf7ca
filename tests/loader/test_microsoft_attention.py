"""Attention, QAttention, MultiHeadAttention, GroupQueryAttention and RotaryEmbedding."""

import numpy as np
import pytest

from .nodes import Draw, Node, Weight

HEADS, SIZE, HIDDEN = 4, 16, 64
# Batch, new tokens and past.
SIZES = [(2, 5, 3), (1, 1, 4), (3, 4, 0)]


def make_mask(draw, form, batch, new, total):
    lengths = draw.below(total, batch) + 1
    return {
        "none": None,
        "lengths": lengths,
        "ends and starts": np.concatenate([lengths, lengths // 2]),
        "with offsets": np.concatenate([lengths, np.zeros(2 * batch + 2, np.int32)]),
        "keys": draw.below(2, batch, total),
        "one column": np.zeros((batch, 1), np.int32),
        "queries and keys": draw.below(2, batch, new, total),
    }[form]


MASKS = ["none", "lengths", "with offsets", "keys", "queries and keys"]
# Where every key is masked, f32 rounds the scores to the filter value's precision.
FILTER = {"mask_filter_value": -30.0}


@pytest.mark.parametrize("form", [*MASKS, "ends and starts", "one column"])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention_with_each_mask_and_a_past(agrees, form, unidirectional):
    draw = Draw()
    weights = [draw.weight(8, 3 * HIDDEN), draw.weight(3 * HIDDEN)]
    node = Node(
        "com.microsoft.Attention", [0, 1], num_heads=HEADS, unidirectional=unidirectional, **FILTER
    )
    lists = [
        [draw(b, s, 8), *weights, make_mask(draw, form, b, s, p + s), draw(2, b, HEADS, p, SIZE)]
        for b, s, p in SIZES
    ]
    agrees(node, *lists)


def test_attention_with_unequal_sizes_a_scale_and_a_bias(agrees):
    draw = Draw()
    node = Node("com.microsoft.Attention", num_heads=2, qkv_hidden_sizes=[8, 8, 12], scale=0.2)
    mask = np.array([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]], np.int32)
    agrees(node, [draw(2, 5, 6), draw.weight(6, 28), draw.weight(28), mask, None, draw(1, 2, 5, 5)])


def test_a_square_mask_is_read_from_the_row_after_the_past(agrees):
    """ONNX Runtime has no kernel for it on the CPU, so its oracle gets the rows cut out."""
    draw = Draw()
    node = Node("com.microsoft.Attention", [0, 1], num_heads=HEADS, **FILTER)
    weights = [draw.weight(8, 3 * HIDDEN), draw.weight(3 * HIDDEN)]

    def oracle(inputs):
        *front, mask, past = inputs
        start, end = past.shape[3], past.shape[3] + front[0].shape[1]
        return node.onnx_runtime([*front, mask[:, 0, start:end, :end], past])

    lists = [
        [draw(b, s, 8), *weights, draw.below(2, b, 1, 10, 10), draw(2, b, HEADS, p, SIZE)]
        for b, s, p in SIZES
    ]
    agrees(node, *lists, oracle=oracle)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("columns", [(), (3 * HIDDEN,)])
def test_quantised_attention(agrees, dtype, columns):
    draw = Draw()
    inputs = [
        draw.quantised(np.uint8, 2, 5, 8),
        Weight(draw.quantised(dtype, 8, 3 * HIDDEN)),
        draw.weight(3 * HIDDEN),
        draw.scales(),
        Weight(draw.scales(*columns)),
        np.array([8, 6], np.int32),
        draw.quantised(np.uint8),
        Weight(draw.quantised(dtype, *columns)),
        draw(2, 2, HEADS, 3, SIZE),
    ]
    agrees(Node("com.microsoft.QAttention", [0, 1], num_heads=HEADS, unidirectional=1), inputs)


def multi_head(outputs=(0,), **attributes):
    return Node("com.microsoft.MultiHeadAttention", outputs, num_heads=HEADS, **attributes)


@pytest.mark.parametrize("form", MASKS)
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_with_each_mask_and_a_past(agrees, form, unidirectional):
    draw = Draw()
    bias = draw.weight(3 * HIDDEN)
    lists = [
        [
            *draw(3, b, s, HIDDEN),
            bias,
            make_mask(draw, form, b, s, p + s),
            draw(b, 1, s, p + s),
            *draw(2, b, HEADS, p, SIZE),
        ]
        for b, s, p in SIZES
    ]
    agrees(multi_head([0, 1, 2], unidirectional=unidirectional, **FILTER), *lists)


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_across_sequences(agrees, unidirectional):
    draw = Draw()
    lists = [[draw(2, s, HIDDEN), draw(2, 6, HIDDEN), draw(2, 6, 20)] for s in (3, 1, 6)]
    agrees(multi_head(unidirectional=unidirectional, scale=0.1), *lists)


def test_keys_with_split_heads_get_no_bias(agrees):
    draw = Draw()
    agrees(multi_head(), [draw(2, 3, HIDDEN), *draw(2, 2, HEADS, 6, SIZE), draw.weight(3 * HIDDEN)])


@pytest.mark.parametrize("packed", [2, 3])
def test_multi_head_with_packed_inputs(agrees, packed):
    """ONNX Runtime has no kernel for these on the CPU, so its oracle gets them apart."""
    parts = Draw()(3, 2, 5, HEADS, SIZE)
    apart = list(parts.reshape(3, 2, 5, HIDDEN))
    inputs = [*apart[:-packed], np.stack(parts[-packed:], axis=3)]
    agrees(multi_head(), inputs, oracle=lambda _: multi_head().onnx_runtime(apart))


def group_query(**attributes):
    name = "com.microsoft.GroupQueryAttention"
    return Node(name, [0, 1, 2], num_heads=HEADS, kv_num_heads=2, **attributes)


def group_query_inputs(draw, lengths, new, buffer):
    batch = len(lengths)
    past = draw(2, batch, 2, buffer, SIZE)
    for row, length in enumerate(lengths):
        past[:, row, :, max(length - new, 0) :] = 0
    last, total = np.array(lengths, np.int32) - 1, np.int32(max(lengths))
    return [draw(batch, new, HIDDEN), *draw(2, batch, new, 2 * SIZE), *past, last, total]


# Each row's total length, the new tokens, and the size of the past's buffer.
STEPS = [([5, 5], 5, 0), ([7], 3, 4), ([6, 6], 1, 5), ([6, 3], 1, 5), ([6, 4], 1, 12), ([4], 4, 9)]


@pytest.mark.parametrize(
    "attributes",
    [{}, {"scale": 0.1, "softcap": 1.5}, {"local_window_size": 3}, {"smooth_softmax": 1}],
    ids=str,
)
def test_group_query(agrees, attributes):
    draw = Draw()
    agrees(group_query(**attributes), *(group_query_inputs(draw, *step) for step in STEPS))


def test_group_query_with_a_padded_prompt(agrees):
    agrees(group_query(), group_query_inputs(Draw(), [5, 3], 5, 0))


def test_group_query_without_causality(agrees):
    draw = Draw()
    agrees(group_query(causal=0), *(group_query_inputs(draw, *step) for step in STEPS))


@pytest.mark.parametrize("step", STEPS, ids=str)
def test_group_query_with_lengths_known_in_advance(agrees, step):
    *tensors, last, total = group_query_inputs(Draw(), *step)
    agrees(group_query(), [*tensors, Weight(last), Weight(total)])


def test_group_query_packed_and_without_a_past(agrees):
    *parts, _, _, last, total = group_query_inputs(Draw(), [5, 5], 5, 0)
    agrees(group_query(), [np.concatenate(parts, -1), None, None, None, None, last, total])


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("with_ids", [False, True])
def test_group_query_with_rotary_positions(agrees, interleaved, with_ids):
    draw = Draw()
    tables = [draw.weight(20, SIZE // 2), draw.weight(20, SIZE // 2)]
    lists = [
        [
            *group_query_inputs(draw, lengths, new, buffer),
            *tables,
            draw.below(10, len(lengths), new, dtype=np.int64) if with_ids else None,
        ]
        for lengths, new, buffer in STEPS
    ]
    agrees(group_query(do_rotary=1, rotary_interleaved=interleaved), *lists)


def test_group_query_with_a_bias_and_sinks(agrees):
    draw = Draw()
    sinks = draw.weight(HEADS)
    lists = [
        [
            *group_query_inputs(draw, lengths, new, buffer),
            *[None] * 3,
            draw(1, HEADS, new, max(lengths)),
            sinks,
        ]
        for lengths, new, buffer in STEPS
    ]
    agrees(group_query(), *lists)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 5, HIDDEN), (2, HEADS, 5, SIZE)], ids=str)
@pytest.mark.parametrize("width", [0, 8])
@pytest.mark.parametrize("ids", [(2, 5), (1,)], ids=str)
def test_rotary_embedding(agrees, interleaved, shape, width, ids):
    draw = Draw()
    partial = {"rotary_embedding_dim": width, "num_heads": HEADS} if width else {}
    tables = [Weight(table) for table in draw(2, 20, (width or SIZE) // 2)]
    node = Node("com.microsoft.RotaryEmbedding", interleaved=interleaved, **partial)
    agrees(node, [draw(*shape), draw.below(10, *ids, dtype=np.int64), *tables])
