"""The attention call and layer on NumPy arrays. The structures follow c_attention.h."""

import ctypes as c
from pathlib import Path
from typing import Any

from runtime_ingot import POINTER, PRECISIONS, SIZE, structure

INTEGER = c.c_int64
BHSD = 2
BOTTOM_RIGHT = 1

CFloats = structure(data=POINTER, size=SIZE)
Heads = structure(data=POINTER, size=SIZE, layout=c.c_int, strides=INTEGER * 3)
Lengths = structure(padded=INTEGER, lengths=POINTER, offsets=POINTER)
PerScore = structure(data=POINTER, shape=INTEGER * 4)
Window = structure(left=INTEGER, right=INTEGER)
Norm = structure(kind=c.c_int, epsilon=c.c_float, weight=CFloats, bias=CFloats)
Rotary = structure(
    interleaved=c.c_bool,
    dimensions=INTEGER,
    base=c.c_double,
    position_scale=c.c_double,
    amplitude=c.c_double,
    frequencies=POINTER,
    frequency_count=SIZE,
)
Options = structure(
    heads=INTEGER,
    head_size=INTEGER,
    kv_heads=INTEGER,
    value_size=INTEGER,
    scale=c.c_float,
    softcap=c.c_float,
    alignment=c.c_int,
    causal=c.c_bool,
    window=c.POINTER(Window),
    bias_before_scale=c.c_bool,
    alibi=c.c_bool,
    slopes=CFloats,
    softmax=c.c_int,
    sinks=CFloats,
    query_norm=Norm,
    key_norm=Norm,
    rotary=c.POINTER(Rotary),
    precision=c.c_int,
    threads=c.c_int,
    backend=c.c_char_p,
)
Arguments = structure(
    batch=SIZE,
    queries=Lengths,
    keys=Lengths,
    query=Heads,
    key=Heads,
    value=Heads,
    result=Heads,
    bias=PerScore,
    mask=PerScore,
    log_sum_exp=CFloats,
    starts=POINTER,
)
Linear = structure(weight=CFloats, bias=CFloats)
LayerOptions = structure(
    attention=Options,
    width=INTEGER,
    source_width=INTEGER,
    output_width=INTEGER,
    projections=Linear * 4,
)
TokenRows = structure(rows=CFloats, length=INTEGER, lengths=POINTER)
LayerArguments = structure(
    batch=SIZE,
    input=TokenRows,
    source=TokenRows,
    output=CFloats,
    ids=POINTER,
    starts=POINTER,
    bias=PerScore,
    mask=PerScore,
)


def options(level: str, **fields: Any) -> Any:
    return Options(precision=PRECISIONS[f"ingot-{level}"], **fields)


def floats(array: Any) -> Any:
    """Like the rest here, it points to a contiguous array, which the caller keeps alive."""
    return CFloats(array.ctypes.data, array.size)


def per_score(array: Any) -> Any:
    return PerScore(array.ctypes.data, array.shape)


def arguments(query: Any, key: Any, value: Any, result: Any, **fields: Any) -> Any:
    """For arrays of [batch, heads, positions, size], as PyTorch takes them."""
    heads = (Heads(each.ctypes.data, each.size, BHSD) for each in (query, key, value, result))
    return Arguments(len(query), Lengths(query.shape[2]), Lengths(key.shape[2]), *heads, **fields)


class Handle:
    """An ingot_attention or an ingot_attention_layer, by the type of its options."""

    def __init__(self, build_dir: Path, given: Any) -> None:
        self.library = c.CDLL(build_dir / "lib/libingot.so")
        self.library.ingot_last_error.restype = c.c_char_p
        self.prefix = "ingot_attention" if isinstance(given, Options) else "ingot_attention_layer"
        self.handle = POINTER()
        self.call("create", c.byref(given), c.byref(self.handle))

    def __del__(self) -> None:
        getattr(self.library, f"{self.prefix}_free")(self.handle)

    def call(self, name: str, *values: Any) -> None:
        if getattr(self.library, f"{self.prefix}_{name}")(*values) != 0:
            raise RuntimeError(self.library.ingot_last_error().decode())

    def run(self, given: Any) -> None:
        self.call("run", self.handle, c.byref(given))
