"""Small graphs, as the bytes of their files."""

import numpy as np
from onnx import helper
from recipes.builder import Builder


def passing_on(element_type):
    """`y` is `x`, of any shape."""
    ports = ([helper.make_tensor_value_info(name, element_type, None)] for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "graph", *ports)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()


def powers(count):
    """`y` is `x` to the power of `count` + 1: on a large matrix, one very long run."""
    node = Builder()
    y = node.input("x", ["n", "n"])
    for _ in range(count):
        y = node("MatMul", y, "x")
    node("Identity", y, output="y")
    node.output("y", ["n", "n"], np.float32)
    return node.model().SerializeToString()
