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


def slow_product(steps_before):
    """`y` is a product of `n` x `n` integers, which no fast kernel takes."""
    node = Builder()
    x = node.input("x", ["n", "n"], np.int64)
    for _ in range(steps_before):
        x = node("CumSum", x, np.array(0))
    node("MatMul", x, x, output="y")
    node.output("y", ["n", "n"], np.int64)
    return node.model().SerializeToString()
