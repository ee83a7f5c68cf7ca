"""Standard operators with open sizes, in older opsets, and on seeded random arguments."""

import random

import numpy as np
import pytest

from .nodes import Draw, Node, Weight, integers

LARGEST = np.iinfo(np.int64).max


@pytest.mark.parametrize("seed", range(30))
def test_slice_at_any_length(agrees, seed):
    choose, draw = random.Random(seed), Draw(seed)
    step = choose.choice([1, 1, 2, 3, -1, -2])
    start = choose.choice([*range(-7, 8), LARGEST, -LARGEST])
    end = choose.choice([*range(-7, 8), *[LARGEST if step > 0 else -LARGEST] * 5])
    bounds = [integers(start), integers(end), integers(-1), integers(step)]
    agrees(Node("Slice"), *([draw(2, length), *bounds] for length in (6, 9, 1, 3, 0, 12)))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("pads", [(0, 2, 1, 3), (1, -1, 0, 2)], ids=str)
def test_pad_at_any_length(agrees, mode, pads):
    draw = Draw()
    agrees(Node("Pad", mode=mode), *([draw(3, length), integers(*pads)] for length in (5, 8)))


@pytest.mark.parametrize("seed", range(20))
def test_conv(agrees, seed):
    choose, draw = random.Random(seed), Draw(seed)
    axes, groups = choose.randint(1, 3), choose.randint(1, 3)

    def sizes(least, most, count=axes):
        return [choose.randint(least, most) for _ in range(count)]

    padding = choose.choice(["VALID", "SAME_UPPER", "SAME_LOWER", None, None])
    explicit = {"pads": sizes(0, 2, 2 * axes), "dilations": sizes(1, 2)}
    attributes = {"auto_pad": padding} if padding else explicit
    weights = [draw.weight(2 * groups, 2, *sizes(1, 3)), draw.weight(2 * groups)]
    lists = [[draw(batch, 2 * groups, *sizes(5, 8)), *weights] for batch in (2, 1)]
    agrees(Node("Conv", group=groups, strides=sizes(1, 3), **attributes), *lists)


@pytest.mark.parametrize(
    "equation",
    [
        "bhqd,bhkd->bhqk",
        "bqhd,bkhd->bhqk",
        "bhqk,bkhd->bqhd",
        "bqd,dhk->bhqk",
        "q,k->qk",
        "kq,qd",
        "bqq,bk->k",
        "bq,qk,kd->db",
        "...qd,...kd->...qk",
    ],
)
def test_einsum(agrees, equation):
    draw = Draw()
    terms = equation.split("->")[0].replace("...", "bh").split(",")
    sizes = [dict(zip("bhqkd", each, strict=True)) for each in ((2, 3, 4, 5, 6), (1, 2, 2, 7, 3))]
    lists = [[draw(*(size[label] for label in term)) for term in terms] for size in sizes]
    agrees(Node("Einsum", equation=equation), *lists)


X = Draw()(2, 3, 4)
INDICES = np.array([[[2, 0, -1, 1]], [[1, 1, 0, -3]]])
CASES = [
    (Node("ArgMin", axis=1, select_last_index=1), [X.round()]),
    (Node("Clip", opset=9, min=-0.5, max=0.25), [X]),
    (Node("GatherElements", axis=1), [X, INDICES]),
    (Node("GatherND", batch_dims=1), [X, INDICES.reshape(2, 2, 2)]),
    (Node("LeakyRelu", alpha=0.2), [X]),
    (Node("LogSoftmax", opset=11), [X]),
    (Node("Mean"), [X, X[0], X[1, 1]]),
    (Node("Pad", opset=10, pads=[0, 1, 0, 0, 0, 2], value=3.0), [X]),
    (Node("Range"), [np.int64(9), np.int64(-2), np.int64(-4)]),
    (Node("Range"), [np.float32(0.5), np.float32(3), np.float32(0.75)]),
    (Node("ReduceL1", opset=13, axes=[0, 2]), [X]),
    (Node("ReduceProd", keepdims=0), [X, integers(-1)]),
    (Node("ReduceSumSquare"), [X]),
    (Node("Reshape"), [X, integers(0, -1, 2)]),
    (Node("ScatterElements", axis=1, reduction="add"), [X, INDICES, X[:, :1]]),
    (Node("Sign"), [X.round()]),
    (Node("Slice", opset=9, starts=[1, -3], ends=[2, 100]), [X]),
    (Node("Softmax", opset=11, axis=1), [X]),
    (Node("Softplus"), [X * 100]),
    (Node("Split", [0, 1], opset=11, axis=-1, split=[1, 3]), [X]),
    (Node("Squeeze"), [X[:1, :, :1]]),
    (Node("Sum"), [X, X[0], X[1, 1]]),
    (Node("Tile"), [X, integers(2, 1, 3)]),
    (Node("Trilu", upper=0), [X, Weight(np.int64(1))]),
    (Node("Unsqueeze", opset=11, axes=[-1, 1]), [X]),
]


@pytest.mark.parametrize(("node", "inputs"), CASES, ids=[node.op for node, _ in CASES])
def test_operator(agrees, node, inputs):
    agrees(node, inputs)


def test_integer_products_are_exact_beyond_24_bits(agrees):
    draw = Draw()
    a, b = (255 - draw.below(9, *shape, dtype=np.uint8) for shape in ((3, 2000), (2000, 4)))
    agrees(Node("MatMulInteger"), [a, Weight(b)], oracle=lambda _: {"y0": a.astype(np.int32) @ b})


@pytest.mark.parametrize(
    "attributes",
    [
        {"is_causal": 1},
        {"is_causal": 1, "left_window_size": 1},
        {"left_window_size": 2, "right_window_size": 1},
    ],
    ids=str,
)
def test_attention_by_position(agrees, attributes):
    draw = Draw()
    node = Node("Attention", opset=25, **attributes)
    tensors = [draw(2, 4, 3, 8), *draw(2, 2, 2, 6, 8)]
    for rest in ([], [None, *draw(2, 2, 2, 4, 8)], [None, None, None, np.array([5, 2])]):
        agrees(node, tensors + rest, oracle=node.onnx_reference)
