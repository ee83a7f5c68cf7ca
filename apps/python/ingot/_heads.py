"""Checks the arrays of attention, and gives the extension views of them."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ingot._errors import Error
from ingot._tensor import Floats, TensorLike, as_numpy

# The order of batch, sequence position, head and channel. In "thd" the tokens lie back to back.
Layout: TypeAlias = Literal["bshd", "sbhd", "bhsd", "thd"]

# Each is its own inverse.
TO_BSHD = {"bshd": (0, 1, 2, 3), "sbhd": (1, 0, 2, 3), "bhsd": (0, 2, 1, 3), "thd": (0, 1, 2, 3)}


def dense(value: TensorLike | None, dtype: type[np.generic]) -> NDArray[Any] | None:
    if value is None:
        return None
    array = as_numpy(value)
    # An empty list has no type of its own.
    if array.size > 0 and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise Error(f"expected an array of {np.dtype(dtype)}, found {array.dtype}")
    return np.require(array, dtype, ["C", "A"])


def floats(value: TensorLike) -> Floats:
    return np.require(as_numpy(value), np.float32, ["C", "A"])


def require_shape(array: NDArray[Any], shape: tuple[int, ...], what: str) -> None:
    if array.shape != shape:
        raise Error(f"{what}: expected a shape of {list(shape)}, found {list(array.shape)}")


def as_bshd(array: Floats, layout: Layout, what: str) -> Floats:
    if layout not in TO_BSHD:
        raise Error(f"layout cannot be {layout!r}; choose from {', '.join(TO_BSHD)}")
    if array.ndim != len(layout):
        raise Error(f"{what}: expected the axes {layout}, found a shape of {list(array.shape)}")
    return array[None] if layout == "thd" else array.transpose(TO_BSHD[layout])


def has_usable_strides(heads: Floats) -> bool:
    # To the library, strides that are all zero mean a dense array.
    *outer, channel = heads.strides
    adjacent = channel == heads.itemsize or heads.shape[-1] == 1
    return heads.flags.aligned and adjacent and min(outer) >= 0 and max(outer) > 0


def read_heads(value: TensorLike, layout: Layout, what: str) -> Floats:
    """A view in the order bshd. Only another type, or channels that lie apart, make a copy."""
    heads = as_bshd(np.asarray(as_numpy(value), np.float32), layout, what)
    return heads if has_usable_strides(heads) else heads.copy()


def write_heads(
    out: TensorLike | None, shape: tuple[int, ...], layout: Layout, zeroed: bool
) -> tuple[Floats, Floats]:
    """The result in `layout`, and a view of it that has `shape`, in the order bshd."""
    own_shape = tuple(shape[axis] for axis in TO_BSHD[layout])[-len(layout) :]
    if out is None:
        result: Floats = (np.zeros if zeroed else np.empty)(own_shape, np.float32)
        return result, as_bshd(result, layout, "the result")
    result = as_numpy(out)
    require_shape(result, own_shape, "out")
    heads = as_bshd(result, layout, "out")
    if result.dtype != np.float32 or not result.flags.writeable or not has_usable_strides(heads):
        raise Error("out: expected a writable array of float32, whose channels are adjacent")
    return result, heads


def per_score(bias: TensorLike | None, mask: TensorLike | None) -> dict[str, NDArray[Any] | None]:
    """Both as [batch, heads, queries, keys], to which they broadcast."""
    visible = dense(mask, np.bool_)
    arrays = {
        "bias": dense(bias, np.float32),
        "mask": None if visible is None else visible.view(np.uint8),
    }
    for name, array in arrays.items():
        if array is not None:
            if array.ndim > 4:
                raise Error(f"{name}: expected at most 4 axes, found {list(array.shape)}")
            arrays[name] = array.reshape((1,) * (4 - array.ndim) + array.shape)
    return arrays


def positions(
    side: str, heads: Floats, layout: Layout, lengths: TensorLike | None, offsets: TensorLike | None
) -> tuple[int, dict[str, object]]:
    """The number of sequences, and where each lies in `heads`."""
    counts, starts = dense(lengths, np.int64), dense(offsets, np.int64)
    if layout != "thd":
        batch = len(heads)
    elif starts is not None:
        batch = max(starts.size - 1, 0)
    else:
        batch = 1 if counts is None else counts.size
    padded = heads.shape[1]
    return batch, {f"{side}_padded": padded, f"{side}_lengths": counts, f"{side}_offsets": starts}
