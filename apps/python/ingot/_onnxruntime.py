"""ONNX Runtime's names, so that a script changes only its import: `import ingot as ort`."""

import enum
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, Unpack

from numpy.typing import NDArray

from ingot._errors import Error
from ingot._model import Contents, Location, Model, ModelOptions, Port
from ingot._session import Session
from ingot._tensor import TensorLike, to_numpy
from ingot._threads import Canceller

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
ONNX_TYPES = {"float32": "float", "float64": "double"}  # the rest have NumPy's names

Provider: TypeAlias = str | tuple[str, Mapping[Any, Any]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Only `intra_op_num_threads` has an effect. Any other attribute may be set."""

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.inter_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.enable_cpu_mem_arena = self.enable_mem_pattern = True
        self.log_severity_level = -1
        self.optimized_model_filepath = ""
        self._entries: dict[str, str] = {}

    def add_free_dimension_override_by_name(self, _name: str, _size: int, /) -> None:
        """Has no effect: the size stays free, and one plan serves all its values."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    def __init__(self) -> None:
        self._canceller = Canceller()
        self.log_severity_level = -1  # no effect: messages go to the logger "ingot"
        self._entries: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        """It is kept, and has no effect."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]

    @property
    def terminate(self) -> bool:
        return self._canceller.cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        (self._canceller.cancel if value else self._canceller.reset)()


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None] = field(hash=False)


def node_arg(port: Port) -> NodeArg:
    element = ONNX_TYPES.get(port.dtype, port.dtype)
    return NodeArg(port.name, f"tensor({element})", list(port.shape or ()))


def identity_model() -> bytes:
    """A graph that returns its input, in protobuf's wire format."""

    def wire(number: int, contents: bytes) -> bytes:
        return bytes([number << 3 | 2, len(contents)]) + contents

    floats = wire(1, b"x") + wire(2, wire(1, b"\x08\x01"))
    return wire(7, wire(11, floats) + wire(12, floats)) + wire(8, b"\x10\x11")


@cache
def cuda_refusal() -> str | None:
    try:
        Model(identity_model(), device="cuda")
    except Error as error:
        return str(error)
    return None


def get_available_providers() -> list[str]:
    return [CPU] if cuda_refusal() else [CUDA, CPU]


def get_device() -> str:
    return "CPU" if cuda_refusal() else "GPU"


def set_default_logger_severity(_level: int, /) -> None:
    """Has no effect: messages go to the logger "ingot"."""


def first_usable(providers: Sequence[Provider]) -> str:
    for provider in providers:
        name = provider if isinstance(provider, str) else provider[0]
        refusal = None if name == CPU else cuda_refusal() if name == CUDA else "Ingot has none"
        if refusal is None:
            return name
        warnings.warn(f"{name} is not available: {refusal}", stacklevel=3)
    return CPU


class InferenceSession:
    """Follows ONNX Runtime's. It takes the keywords of `Model` too, such as `precision`."""

    def __init__(
        self,
        path_or_bytes: Location | Contents,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        *,
        disabled_optimizers: Sequence[str] | None = None,
        enable_fallback: bool = True,
        **options: Unpack[ModelOptions],
    ) -> None:
        self._options = sess_options or SessionOptions()
        options.setdefault("threads", self._options.intra_op_num_threads)
        options.setdefault("device", "cuda" if first_usable(providers or ()) == CUDA else "cpu")
        if path := self._options.optimized_model_filepath:
            warnings.warn(f"{path} is not written: Ingot saves no optimised model", stacklevel=2)
        self._session = Session(path_or_bytes, **options)

        # What `set_providers` loads again, whatever the working folder is by then.
        self._source: Location | Contents = path_or_bytes
        self._model_options = options
        if not isinstance(path_or_bytes, Contents):
            self._source = self._session.model.file.absolute()
            options["file"] = options["revision"] = None
        elif folder := options.get("folder"):
            options["folder"] = os.path.abspath(folder)

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        """Loads the model again if that changes the device."""
        options = self._model_options.copy()
        options["device"] = "cuda" if first_usable(providers or ()) == CUDA else "cpu"
        if options["device"] != self._model_options["device"]:
            self._session = Session(self._source, **options)
            self._model_options = options

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, TensorLike],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or with None all of them."""
        known = self._session._output_names
        for name in output_names or ():
            if name not in known:
                raise Error(f'the model has no output "{name}"; it gives {", ".join(known)}')
        with getattr(run_options, "_canceller", nullcontext()):
            outputs = self._session._run(input_feed)
        return [to_numpy(outputs[name]) for name in output_names or known]

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._session.model.inputs if not port.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._session.model.inputs if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._session.model.outputs]

    def get_providers(self) -> list[str]:
        return [CUDA, CPU] if self._model_options["device"] == "cuda" else [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """Each is empty, since none is followed."""
        return {provider: {} for provider in self.get_providers()}

    def get_session_options(self) -> SessionOptions:
        return self._options
