"""Microsoft's fused normalisations, activations and matrix products."""

import numpy as np
import pytest

from .nodes import Draw, Node, Weight


@pytest.mark.parametrize("skip", [(2, 5, 8), (1, 5, 8), (5, 8)], ids=str)
@pytest.mark.parametrize(
    ("op", "vectors"),
    [("SkipLayerNormalization", n) for n in (1, 2, 3)]
    + [("SkipSimplifiedLayerNormalization", n) for n in (1, 2)],
)
def test_skip_layer_norm(agrees, op, vectors, skip):
    draw = Draw()
    # Values this small show whether epsilon has its default.
    inputs = [draw(2, 5, 8) / 1000, draw(*skip) / 1000, *(draw.weight(8) for _ in range(vectors))]
    agrees(Node(f"com.microsoft.{op}", [0, 3]), inputs)


@pytest.mark.parametrize("axis", [-1, 1])
def test_simplified_layer_norm(agrees, axis):
    draw = Draw()
    node = Node("SimplifiedLayerNormalization", opset=11, axis=axis)
    agrees(node, [draw(2, 5, 8) / 100, draw.weight(*(2, 5, 8)[axis:])])


@pytest.mark.parametrize("optional", ["none", "segments", "mask", "positions"])
def test_embed_layer_norm(agrees, optional):
    draw = Draw()
    segments = optional == "segments"
    inputs = [
        draw.below(30, 2, 4),
        draw.below(2, 2, 4) if segments else None,
        draw.weight(30, 8),
        draw.weight(10, 8),
        draw.weight(2, 8) if segments else None,
        draw.weight(8),
        draw.weight(8),
        np.array([[1, 1, 1, 0], [1, 0, 0, 0]], np.int32) if optional == "mask" else None,
        draw.below(10, 1, 4) if optional == "positions" else None,
    ]
    agrees(Node("com.microsoft.EmbedLayerNormalization", [0, 1, 2]), inputs)


def test_quantised_embed_layer_norm(agrees):
    draw = Draw()
    shapes = [(30, 8), (10, 8), (2, 8), (8,), (8,)]
    inputs = [
        draw.below(30, 2, 3),
        draw.below(2, 2, 3),
        *(Weight(draw.quantised(np.uint8, *shape)) for shape in shapes),
        np.array([[1, 1, 1], [1, 1, 0]], np.int32),
        *(Weight(draw.scales()) for _ in shapes),
        *(Weight(draw.quantised(np.uint8)) for _ in shapes),
    ]
    agrees(Node("com.microsoft.QEmbedLayerNormalization", [0, 1]), inputs)


@pytest.mark.parametrize(
    ("op", "biases"),
    [("Gelu", 0), ("BiasGelu", 1), ("FastGelu", 0), ("FastGelu", 1), ("QuickGelu", 0)],
)
def test_gelu(agrees, op, biases):
    draw = Draw()
    agrees(Node(f"com.microsoft.{op}"), [draw(3, 40), *[draw.weight(40)] * biases])


@pytest.mark.parametrize("flags", range(16))
def test_fused_matmul(agrees, flags):
    draw = Draw()
    names = ["transA", "transB", "transBatchA", "transBatchB"]
    attributes = {name: flags >> bit & 1 for bit, name in enumerate(names)}
    operands = []
    for side, matrix in (("A", draw(2, 3, 4, 5)), ("B", draw(2, 3, 5, 6))):
        matrix = matrix.swapaxes(2, 3) if attributes[f"trans{side}"] else matrix
        operands.append(np.moveaxis(matrix, 2, 0) if attributes[f"transBatch{side}"] else matrix)
    agrees(Node("com.microsoft.FusedMatMul", alpha=0.5, **attributes), operands)


@pytest.mark.parametrize(
    ("bits", "zero_points"),
    [(bits, kind) for bits in (2, 4, 8) for kind in ("default", "packed")] + [(4, "float")],
)
@pytest.mark.parametrize("depth", [48, 40])
def test_matmul_nbits(agrees, bits, zero_points, depth):
    draw = Draw()
    columns, blocks = 6, 3
    offsets = {
        "default": None,
        "packed": Weight(draw.below(256, columns, -(-blocks * bits // 8), dtype=np.uint8)),
        "float": draw.weight(columns, blocks),
    }[zero_points]
    packed = Weight(draw.below(256, columns, blocks, 2 * bits, dtype=np.uint8))
    scales = Weight(draw.scales(columns * blocks))
    node = Node("com.microsoft.MatMulNBits", K=depth, N=columns, bits=bits, block_size=16)
    agrees(node, [draw(2, 3, depth), packed, scales, offsets, None, draw.weight(columns)])


def test_matmul_nbits_with_reordered_groups(agrees):
    draw = Draw()
    packed = Weight(draw.below(256, 6, 2, 8, dtype=np.uint8))
    inputs = [draw(3, 32), packed, Weight(draw.scales(6, 2)), None, Weight(draw.below(2, 32))]
    agrees(Node("com.microsoft.MatMulNBits", K=32, N=6, bits=4, block_size=16), inputs)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("columns", [(), (1,), (6,)], ids=str)
def test_quantised_products(agrees, dtype, columns):
    draw = Draw()
    weights, bias = Weight(draw.quantised(dtype, 20, 6)), draw.weight(6)
    scale, zero_point = Weight(draw.scales(*columns)), Weight(draw.quantised(dtype, *columns))
    activations = [draw(2, 3, 20), np.abs(draw(1, 4, 20)), np.zeros((1, 1, 20), np.float32)]
    agrees(
        Node("com.microsoft.DynamicQuantizeMatMul"),
        *([x, weights, scale, zero_point, bias] for x in activations),
    )
    x, x_zero_point = draw.quantised(np.uint8, 2, 3, 20), draw.quantised(np.uint8)
    agrees(
        Node("com.microsoft.MatMulIntegerToFloat"),
        [x, weights, draw.scales(), scale, x_zero_point, zero_point, bias],
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_quantised_sigmoid_of_every_value(agrees, dtype):
    parameters = [np.float32(0.05), dtype(20), np.float32(1 / 300), dtype(3)]
    inputs = [np.arange(256).astype(dtype), *map(Weight, parameters)]
    agrees(Node("com.microsoft.QLinearSigmoid"), inputs)
