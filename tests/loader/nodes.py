"""Models of one node, whose input sizes are all left open."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from recipes.layout import unoptimised_session


@dataclass
class Weight:
    """An input that the file holds as an initializer."""

    array: Any


def integers(*values, dtype=np.int64):
    return Weight(np.array(values, dtype))


class Draw:
    def __init__(self, seed=0):
        self.generator = np.random.default_rng(seed)

    def __call__(self, *shape):
        return self.generator.standard_normal(shape, np.float32)

    def weight(self, *shape):
        return Weight(self(*shape) / 2)

    def below(self, limit, *shape, dtype=np.int32):
        return self.generator.integers(0, limit, shape).astype(dtype)

    def quantised(self, dtype, *shape):
        """Small enough that ONNX Runtime's products do not saturate on any processor."""
        least = -64 if dtype == np.int8 else 0
        return self.generator.integers(least, least + 128, shape).astype(dtype)

    def scales(self, *shape):
        return self.generator.uniform(0.005, 0.02, shape).astype(np.float32)


def feeds(inputs):
    fed = ((f"x{i}", x) for i, x in enumerate(inputs) if not isinstance(x, Weight | None))
    return {name: np.asarray(value) for name, value in fed}


class Node:
    """An input is an array, a Weight, or None if omitted. `outputs` lists those to compare."""

    def __init__(self, op, outputs=(0,), opset=21, **attributes):
        self.domain, _, self.op = op.rpartition(".")
        self.outputs = [f"y{i}" if i in outputs else "" for i in range(max(outputs) + 1)]
        self.opset = opset
        self.attributes = attributes

    def model(self, inputs, results=None):
        def port(name, array):
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, dtype, [None] * array.ndim)

        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        graph = helper.make_graph(
            [helper.make_node(self.op, names, self.outputs, domain=self.domain, **self.attributes)],
            "graph",
            [port(name, array) for name, array in feeds(inputs).items()],
            [
                port(name, results[name]) if results else helper.make_empty_tensor_value_info(name)
                for name in filter(None, self.outputs)
            ],
            [
                numpy_helper.from_array(np.asarray(x.array), name)
                for name, x in zip(names, inputs, strict=True)
                if isinstance(x, Weight)
            ],
        )
        imports = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=imports, ir_version=11)

    def onnx_runtime(self, inputs, session=unoptimised_session):
        results = session(self.model(inputs)).run(None, feeds(inputs))
        return dict(zip(filter(None, self.outputs), results, strict=True))

    def onnx_reference(self, inputs):
        return self.onnx_runtime(inputs, ReferenceEvaluator)
