"""Errors against f32, and the tables of figures and ratios."""

from dataclasses import dataclass

import numpy as np
from engines import Floats, Kind
from promises import PROMISES
from worker import Figures

REFERENCE = "ort-f32"
Table = list[list[str]]


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    format: str
    more_is_better: bool = False


START_AND_MEMORY = [
    Column("first load", "first load, ms", ".0f"),
    Column("first", "first result, ms", ".0f"),
    Column("peak", "peak MiB", ".0f"),
]
ENCODER_COLUMNS = [
    Column("query", "query, ms", ".2f"),
    Column("128", "1x128, ms", ".1f"),
    Column("512", "1x512, ms", ".1f"),
    Column("padded", "padded, tokens/s", ".0f", True),
    Column("corpus", "corpus, tokens/s", ".0f", True),
    *START_AND_MEMORY,
]
DECODER_COLUMNS = [
    Column("prompt", "512-token prompt, ms", ".0f"),
    Column("after 32", "after 32, tokens/s", ".1f", True),
    Column("after 896", "after 896, tokens/s", ".1f", True),
    Column("batch", "batch of 8, tokens/s", ".0f", True),
    *START_AND_MEMORY,
]
COLUMNS: dict[Kind, list[Column]] = {
    "Encoder": ENCODER_COLUMNS,
    "Decoder": DECODER_COLUMNS,
    "Classifier": [
        Column("image", "one image, ms", ".1f"),
        Column("images", "batch of 8, images/s", ".1f", True),
        *START_AND_MEMORY,
    ],
}


def cosine_errors(vectors: Floats, reference: Floats) -> Figures:
    ours, theirs = vectors.astype(np.float64), reference.astype(np.float64)
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    errors = 1 - (ours * theirs).sum(axis=1) / norms
    return {"mean": float(errors.mean()), "worst": float(errors.max())}


def kl_divergence(logits: Floats, reference: Floats) -> Figures:
    def at(position: int) -> float:
        pair = np.array([logits[position], reference[position]], np.float64)
        pair -= pair.max(axis=1, keepdims=True)
        ours, theirs = pair - np.log(np.exp(pair).sum(axis=1, keepdims=True))
        return float(np.exp(theirs) @ (theirs - ours))

    return {"kl": float(np.mean([at(position) for position in range(len(logits))]))}


def is_rival(mode: str, figures: Figures, level: str) -> bool:
    """A near miss counts, so that it cannot flatter Ingot."""
    if mode.endswith("f32"):
        return True
    limits = PROMISES.get(level, {})
    return bool(limits) and all(figures.get(key, 0) <= 2 * most for key, most in limits.items())


def decides_a_ratio(mode: str, column: Column, results: dict[str, Figures]) -> bool:
    """Ingot's levels and the reference do, and each level's best rival with those near it."""

    def cost(figures: Figures) -> float:
        return 1 / figures[column.key] if column.more_is_better else figures[column.key]

    levels = [each for each in results if each.startswith("ingot")]
    peers = {each: figures for each, figures in results.items() if each not in levels}
    for level in levels:
        rivals = {each: cost(f) for each, f in peers.items() if is_rival(each, f, level)}
        # A stall in a prompt's own pass can make a decoding rate negative, until it is run again.
        best = min((each for each in rivals.values() if each > 0), default=0)
        if mode in rivals and rivals[mode] <= 1.4 * best:
            return True
    return mode in (REFERENCE, *levels)


def ratios(ours: Figures, peers: list[Figures], columns: list[Column]) -> list[str]:
    def ratio(column: Column) -> float:
        theirs = [peer[column.key] for peer in peers]
        if column.more_is_better:
            return ours[column.key] / max(theirs)
        return min(theirs) / ours[column.key]

    return [f"{ratio(column):.2f}x" for column in columns]


def make_table(model: str, kind: Kind, results: dict[str, Figures]) -> Table:
    columns, gives_logits = COLUMNS[kind], kind != "Encoder"
    error_title = "KL" if gives_logits else "cosine, mean / worst"
    table = [[model, *(column.title for column in columns), error_title]]
    for mode, each in results.items():
        error = (
            f"{each['kl']:.2g}"
            if gives_logits
            else f"{1 - each['mean']:.6f} / {1 - each['worst']:.6f}"
        )
        table.append([mode, *(format(each[c.key], c.format) for c in columns), error])
    levels = [mode for mode in results if mode.startswith("ingot")]
    peers = {mode: each for mode, each in results.items() if mode not in levels}
    for level in levels:
        gains = ratios(results[level], [results[REFERENCE]], columns)
        table.append([f"{level} against {REFERENCE}", *gains, ""])
    for level in levels if len(peers) > 1 else []:
        rivals = [each for mode, each in peers.items() if is_rival(mode, each, level)]
        table.append(
            [f"{level} against its best rival", *ratios(results[level], rivals, columns), ""]
        )
    return table


def as_markdown(table: Table) -> str:
    """Padded, so that it reads in a terminal too."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = []
    for name, *cells in [table[0], rule, *table[1:]]:
        padded = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        lines.append(f"| {name.ljust(widths[0])} | {' | '.join(padded)} |\n")
    return "".join(lines)
