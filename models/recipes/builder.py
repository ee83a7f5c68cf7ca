"""Write an ONNX graph as nested calls: `node("Add", node("MatMul", x, weight), 1.0)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Shape = Sequence[int | str | None]


def describe(name: str, shape: Shape, dtype: Any) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)


class Builder:
    def __init__(self, opset: int = 18) -> None:
        self.opset = opset
        self.graph = onnx.GraphProto(name="main")

    def input(self, name: str, shape: Shape, dtype: Any = np.float32) -> str:
        self.graph.input.append(describe(name, shape, dtype))
        return name

    def output(self, name: str, shape: Shape, dtype: Any = np.float32) -> str:
        self.graph.output.append(describe(name, shape, dtype))
        return name

    def constant(self, value: Any, name: str = "") -> str:
        """Doubles, which Python and NumPy make by default, are stored as f32."""
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = name or f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def several(self, outputs: list[str], op: str, *inputs: Any, **attributes: Any) -> list[str]:
        """A string names a tensor. Any other input becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{op}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, names, outputs, name, **attributes))
        return outputs

    def __call__(self, op: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        name = output or f"value_{len(self.graph.node)}"
        return self.several([name], op, *inputs, **attributes)[0]

    def model(self) -> onnx.ModelProto:
        domains = sorted({node.domain for node in self.graph.node} - {""})
        standard = helper.make_opsetid("", self.opset)
        return helper.make_model(
            self.graph,
            opset_imports=[standard, *(helper.make_opsetid(domain, 1) for domain in domains)],
            ir_version=helper.find_min_ir_version_for([standard]),
        )
