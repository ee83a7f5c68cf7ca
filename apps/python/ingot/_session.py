"""Runs a model on arrays."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

from numpy.typing import NDArray

from ingot import _core
from ingot._model import ModelOptions, ModelSource, as_model
from ingot._tensor import Tensor, TensorLike, lendable, to_numpy
from ingot._threads import Pool


class Session:
    """Arrays in, arrays out, and neither is copied. Results stay valid for good."""

    def __init__(self, model: ModelSource, **options: Unpack[ModelOptions]) -> None:
        self.model = as_model(model, options)
        self._sessions = Pool(partial(_core.Session, self.model._model))
        self._list_types = {p.name: p.dtype for p in self.model.inputs if p.dtype != "bfloat16"}
        self._output_names = [port.name for port in self.model.outputs]

    def run(self, inputs: Mapping[str, TensorLike]) -> dict[str, NDArray[Any]]:
        """Gives every output by name. One of bfloat16, which NumPy lacks, is widened to float32."""
        return {name: to_numpy(tensor) for name, tensor in self._run(inputs).items()}

    def run_tensors(self, inputs: Mapping[str, TensorLike]) -> dict[str, Tensor]:
        """The same, with each output in the type that the graph gives it."""
        return {name: Tensor._own(tensor) for name, tensor in self._run(inputs).items()}

    def _run(self, inputs: Mapping[str, TensorLike]) -> dict[str, _core.Tensor]:
        lent = {
            name: lendable(value, self._list_types.get(name))
            for name, value in inputs.items()
            if value is not None
        }
        outputs = self._sessions.call(_core.Session.run, lent)
        return dict(zip(self._output_names, outputs, strict=True))
