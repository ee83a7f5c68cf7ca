"""Weights that are large, or in 16 bits, are read from the file piece by piece."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from .oracles import normal

FLOAT = TensorProto.FLOAT


def stored(values, kind):
    """An initializer of that type, and its values in f32."""
    narrow = values.astype(helper.tensor_dtype_to_np_dtype(kind))
    return onnx.numpy_helper.from_array(narrow, "stored"), narrow.astype(np.float32)


def model_of(initializer, nodes, inputs):
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    widen = helper.make_node("Cast", ["stored"], ["weights"], to=FLOAT)
    result = helper.make_tensor_value_info("y", FLOAT, None)
    graph = helper.make_graph([widen, *nodes], "graph", ports, [result], [initializer])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize(
    ("kind", "columns"), [(FLOAT, 33_002), (TensorProto.FLOAT16, 2602), (TensorProto.BFLOAT16, 70)]
)
def test_a_matrix_gives_every_column(graphs, kind, columns, gated, transposed):
    depth = 131
    shape = (columns, depth) if transposed else (depth, columns)
    initializer, weights = stored(normal(0, *shape), kind)
    inputs = {"x": normal(1, 3, depth) / 8}
    y = inputs["x"] @ (weights.T if transposed else weights)
    nodes = [helper.make_node("Gemm", ["x", "weights"], ["z" if gated else "y"], transB=transposed)]
    if gated:
        nodes += [
            helper.make_node("Split", ["z"], ["a", "b"], axis=1, num_outputs=2),
            helper.make_node("Sigmoid", ["a"], ["s"]),
            helper.make_node("Mul", ["a", "s"], ["silu"]),
            helper.make_node("Mul", ["silu", "b"], ["y"]),
        ]
        a, b = np.split(y, 2, axis=1)
        y = a / (1 + np.exp(-a)) * b
    graphs.agrees(model_of(initializer, nodes, inputs), inputs, {"y": y})


@pytest.mark.parametrize("kind", [FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_a_table_gives_its_rows_exactly(graphs, kind):
    values = normal(0, 8200, 515)
    values[-1, :5] = [np.inf, -np.inf, np.nan, -0.0, 1e-7]
    initializer, table = stored(values, kind)
    inputs = {"rows": np.array([[0, 8199, -1], [77, 77, -8200]])}
    model = model_of(initializer, [helper.make_node("Gather", ["weights", "rows"], ["y"])], inputs)
    np.testing.assert_array_equal(graphs.run(model, inputs)["y"], table[inputs["rows"]])
    graphs.refuses(model, {"rows": inputs["rows"] + 1}, naming=["8200"])
