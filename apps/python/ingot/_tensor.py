"""Arrays in and out, without copies."""

import contextlib
from typing import Any, Protocol, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ingot import _core
from ingot._errors import Error

HOST_DEVICE = (1, 0)  # DLPack's kDLCPU


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


TensorLike: TypeAlias = ArrayLike | SupportsDLPack
Floats: TypeAlias = NDArray[np.float32]


def as_numpy(value: TensorLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A view if `value` has memory of its own. `dtype` is for what has none, such as a list."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return np.from_dlpack(cast(Any, value))
    return np.asarray(value, dtype)


def lendable(value: TensorLike, dtype: DTypeLike | None = None) -> object:
    """What the extension can borrow. It is a copy only if `value` is strided or unaligned."""
    if isinstance(value, Tensor):
        return value._tensor
    # The extension itself reads what NumPy has no type for, and reports what nobody can read.
    with contextlib.suppress(BufferError, RuntimeError):
        array = as_numpy(value, dtype)
        if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
            return array
        return np.array(array, array.dtype.newbyteorder("="), order="C")
    return value


def to_numpy(tensor: _core.Tensor) -> NDArray[Any]:
    """A view, but for bfloat16, which NumPy lacks. That is widened to float32."""
    return (tensor.convert("float32") if tensor.dtype() == "bfloat16" else tensor).numpy()


class Tensor:
    """A dense array in host memory, of any type that models take, bfloat16 included.

    It shares its elements with the array that it is made from, and with those made from it by
    `numpy()` or by any library's `from_dlpack`.
    """

    def __init__(self, array: TensorLike) -> None:
        source = lendable(array)
        self._tensor = _core.Tensor.borrow(source, "the tensor")
        self._writable: bool = not isinstance(source, np.ndarray) or source.flags.writeable
        if isinstance(array, Tensor):
            self._writable = array._writable

    @classmethod
    def _own(cls, tensor: _core.Tensor) -> Self:
        made = cls.__new__(cls)
        made._tensor, made._writable = tensor, True
        return made

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape())

    @property
    def dtype(self) -> str:
        """NumPy's name for the element type, or "bfloat16"."""
        return self._tensor.dtype()

    def convert(self, dtype: str) -> Self:
        """A copy, with each element converted."""
        return self._own(self._tensor.convert(dtype))

    def numpy(self) -> NDArray[Any]:
        if self.dtype == "bfloat16":
            raise Error('NumPy has no bfloat16; call convert("float32") first')
        array = self._tensor.numpy()
        if not self._writable:
            array.flags.writeable = False
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        exporter = self._tensor.dlpack() if self.dtype == "bfloat16" else self.numpy()
        return exporter.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return HOST_DEVICE

    def __repr__(self) -> str:
        return f"<ingot.Tensor {self.dtype} {list(self.shape)}>"
