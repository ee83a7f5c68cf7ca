"""Attention and rotary positions on the caller's arrays, without a model."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from ingot import _core
from ingot._errors import Error
from ingot._heads import (
    Layout,
    dense,
    floats,
    per_score,
    positions,
    read_heads,
    require_shape,
    write_heads,
)
from ingot._model import Precision
from ingot._tensor import Floats, TensorLike
from ingot._threads import Pool

Numbers = Sequence[float] | Floats


class RotaryOptions(TypedDict, total=False):
    """Pair i turns by position * position_scale * base ** (-2 * i / dimensions)."""

    interleaved: bool
    dimensions: int
    base: float
    position_scale: float
    amplitude: float
    frequencies: Numbers


class HeadNorm(TypedDict, total=False):
    kind: Literal["rms", "layer", "l2"]
    epsilon: float
    weight: Numbers
    bias: Numbers


class AttentionRule(TypedDict, total=False):
    scale: float | None
    softcap: float | None
    alignment: Literal["top_left", "bottom_right"]
    causal: bool
    window: tuple[int, int] | None  # the keys seen on the diagonal's left and right; -1 is all
    bias_before_scale: bool
    alibi: bool
    slopes: Numbers | None
    softmax: Literal["plain", "off_by_one", "sink"]
    sinks: Numbers | None
    query_norm: HeadNorm | None
    key_norm: HeadNorm | None
    rotary: RotaryOptions | None
    precision: Precision
    threads: int | None
    backend: Literal["auto", "tiled", "split_keys", "reference"]


class AttentionArguments(TypedDict, total=False):
    layout: Layout
    query_lengths: TensorLike | None
    key_lengths: TensorLike | None
    query_offsets: TensorLike | None  # in "thd": each sequence's first token, and then the end
    key_offsets: TensorLike | None
    bias: TensorLike | None
    mask: TensorLike | None  # of booleans: False hides a key
    starts: TensorLike | None  # the rotary position of each sequence's first key
    out: TensorLike | None


class AttentionKeywords(AttentionRule, AttentionArguments, total=False):
    pass


class Attention:
    """Keeps its working memory from call to call. Arrays of float32 are read in place."""

    def __init__(
        self,
        heads: int,
        head_size: int,
        *,
        kv_heads: int | None = None,
        value_size: int | None = None,
        **rule: Unpack[AttentionRule],
    ) -> None:
        self._sizes = heads, head_size, kv_heads or heads, value_size or head_size
        sizes = dict(
            zip(["heads", "head_size", "kv_heads", "value_size"], self._sizes, strict=True)
        )
        self._calls = Pool(partial(_core.Attention.create, {**sizes, **rule}))

    def __call__(
        self,
        query: TensorLike,
        key: TensorLike,
        value: TensorLike,
        **arguments: Unpack[AttentionArguments],
    ) -> Floats:
        """The result, in the same layout. Padding, and a row that sees no key, give zeros."""
        return self._run(query, key, value, False, **arguments)[0]

    def with_log_sum_exp(
        self,
        query: TensorLike,
        key: TensorLike,
        value: TensorLike,
        **arguments: Unpack[AttentionArguments],
    ) -> tuple[Floats, Floats]:
        """Adds each row's log-sum-exp: [batch, heads, queries], or in "thd" [heads, tokens]."""
        return self._run(query, key, value, True, **arguments)

    def _run(
        self,
        query: TensorLike,
        key: TensorLike,
        value: TensorLike,
        with_sums: bool,
        *,
        layout: Layout = "bshd",
        query_lengths: TensorLike | None = None,
        key_lengths: TensorLike | None = None,
        query_offsets: TensorLike | None = None,
        key_offsets: TensorLike | None = None,
        bias: TensorLike | None = None,
        mask: TensorLike | None = None,
        starts: TensorLike | None = None,
        out: TensorLike | None = None,
    ) -> tuple[Floats, Floats]:
        heads, head_size, kv_heads, value_size = self._sizes
        q = read_heads(query, layout, "query")
        k, v = read_heads(key, layout, "key"), read_heads(value, layout, "value")
        rows, queries, keys = len(q), q.shape[1], k.shape[1]
        require_shape(q, (rows, queries, heads, head_size), "query, as bshd")
        require_shape(k, (rows, keys, kv_heads, head_size), "key, as bshd")
        require_shape(v, (rows, keys, kv_heads, value_size), "value, as bshd")
        packed = layout == "thd"
        result, view = write_heads(out, (rows, queries, heads, value_size), layout, packed)
        if out is not None and any(np.shares_memory(view, each) for each in (q, k, v)):
            raise Error("out overlaps an input")
        batch, query_positions = positions("query", q, layout, query_lengths, query_offsets)
        key_batch, key_positions = positions("key", k, layout, key_lengths, key_offsets)
        if key_batch != batch:
            raise Error(f"the queries are {batch} sequences, but the keys are {key_batch}")
        sums = np.empty((rows, heads, queries if with_sums else 0), np.float32)
        arrays = {
            "batch": batch,
            "work": result.size * keys,
            "packed": int(packed),
            "query": q,
            "key": k,
            "value": v,
            "result": view,
            "log_sum_exp": sums if with_sums else None,
            "starts": dense(starts, np.int64),
            **query_positions,
            **key_positions,
            **per_score(bias, mask),
        }
        self._calls.call(_core.Attention.run, arrays)
        return result, sums[0] if packed else sums


def attention(
    query: TensorLike, key: TensorLike, value: TensorLike, **keywords: Unpack[AttentionKeywords]
) -> Floats:
    """One call of an `Attention`, whose sizes come from the arrays."""
    rule: dict[str, Any] = dict(keywords)
    arguments = {name: rule.pop(name) for name in AttentionArguments.__annotations__ & rule.keys()}
    layout = arguments.get("layout", "bshd")
    heads, head_size = read_heads(query, layout, "query").shape[2:]
    kv_heads, value_size = read_heads(value, layout, "value").shape[2:]
    call = Attention(heads, head_size, kv_heads=kv_heads, value_size=value_size, **rule)
    return call(query, key, value, **arguments)


class RotaryEmbedding:
    def __init__(
        self, heads: int, head_size: int, *, threads: int = 0, **options: Unpack[RotaryOptions]
    ) -> None:
        self._sizes = heads, head_size
        self._calls = Pool(partial(_core.RotaryEmbedding.create, *self._sizes, options, threads))

    def __call__(
        self,
        heads: TensorLike,
        *,
        layout: Layout = "bshd",
        lengths: TensorLike | None = None,
        offsets: TensorLike | None = None,
        starts: TensorLike | None = None,
        out: TensorLike | None = None,
    ) -> Floats:
        """`starts` has each sequence's first position. `out` may be the input."""
        given = read_heads(heads, layout, "the heads")
        require_shape(given, (*given.shape[:2], *self._sizes), "the heads, as bshd")
        result, view = write_heads(out, given.shape, layout, zeroed=True)
        batch, places = positions("query", given, layout, lengths, offsets)
        arrays = {"batch": batch, "packed": int(layout == "thd"), "input": given, "result": view}
        arrays |= places | {"work": result.size, "starts": dense(starts, np.int64)}
        self._calls.call(_core.RotaryEmbedding.run, arrays)
        return result


def token_rows(
    tokens: TensorLike, lengths: TensorLike | None, width: int, what: str
) -> tuple[Floats, Any]:
    rows = floats(tokens)
    if rows.ndim != (3 if lengths is None else 2) or rows.shape[-1] != width:
        raise Error(
            f"{what}: expected [batch, tokens, {width}], or [tokens, {width}] with lengths, "
            f"found {list(rows.shape)}"
        )
    return rows, dense([rows.shape[1]] * len(rows) if lengths is None else lengths, np.int64)


class MultiHeadAttention:
    """Attention as a layer. Weights are [outputs, inputs], and set the sizes.

    With `cross`, K and V come from each call's `source`. Calls take turns, as they share a cache.
    """

    def __init__(
        self,
        heads: int,
        *,
        query: TensorLike,
        key: TensorLike,
        value: TensorLike,
        output: TensorLike,
        query_bias: TensorLike | None = None,
        key_bias: TensorLike | None = None,
        value_bias: TensorLike | None = None,
        output_bias: TensorLike | None = None,
        kv_heads: int | None = None,
        cross: bool = False,
        **rule: Unpack[AttentionRule],
    ) -> None:
        q, k, v, o = matrices = [floats(each) for each in (query, key, value, output)]
        kv_heads = kv_heads or heads
        if min(heads, kv_heads) < 1 or any(each.ndim != 2 for each in matrices):
            raise Error("expected one head or more, and weights of [outputs, inputs]")
        head_size, value_size = len(q) // heads, len(v) // kv_heads
        self._width, self._output_width = q.shape[1], len(o)
        self._source_width = (k if cross else q).shape[1]
        require_shape(k, (kv_heads * head_size, self._source_width), "key")
        require_shape(v, (kv_heads * value_size, self._source_width), "value")
        weights: dict[str, object] = {
            "width": self._width,
            "source_width": self._source_width if cross else 0,
            "output_width": self._output_width,
        }
        biases = query_bias, key_bias, value_bias, output_bias
        names = "query", "key", "value", "output"
        for name, matrix, bias in zip(names, matrices, biases, strict=True):
            weights |= {name: matrix, f"{name}_bias": dense(bias, np.float32)}
        options = {"heads": heads, "head_size": head_size, "kv_heads": kv_heads, **rule}
        self._layer = _core.MultiHeadAttention.create(
            {**options, "value_size": value_size}, weights
        )
        self._lock = threading.Lock()

    def __call__(
        self,
        tokens: TensorLike,
        *,
        lengths: TensorLike | None = None,
        source: TensorLike | None = None,
        source_lengths: TensorLike | None = None,
        ids: TensorLike | None = None,
        starts: TensorLike | None = None,
        bias: TensorLike | None = None,
        mask: TensorLike | None = None,
    ) -> Floats:
        """Takes [batch, tokens, width], or with `lengths` the sequences' rows back to back.

        With `ids`, each sequence goes on from the earlier calls with its id, until it is released.
        """
        rows, counts = token_rows(tokens, lengths, self._width, "tokens")
        source_rows = source_counts = None
        if source is not None:
            source_rows, source_counts = token_rows(
                source, source_lengths, self._source_width, "source"
            )
        result = np.empty((*rows.shape[:-1], self._output_width), np.float32)
        arrays = {
            "batch": counts.size,
            "work": result.size,
            "input": rows,
            "lengths": counts,
            "output": result,
            "source": source_rows,
            "source_lengths": source_counts,
            "ids": dense(ids, np.int64),
            "starts": dense(starts, np.int64),
            **per_score(bias, mask),
        }
        with self._lock:
            self._layer.run(arrays)
        return result

    def cached(self, id: int) -> int:
        """How many keys the cache holds under an id."""
        with self._lock:
            return self._layer.cached(id)

    def release(self, id: int) -> None:
        """Forgets a sequence. Its memory goes to later ones."""
        with self._lock:
            self._layer.release(id)
