"""Each workload, cut into pieces short enough for the modes to take turns at them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from engines import Kind

type Samples = dict[str, list[Any]]


@dataclass(frozen=True)
class Piece:
    name: str  # of the samples
    start: int = 0
    stop: int | None = None
    batch_size: int | None = 1  # None lets the runtime use its best
    new_tokens: int = 0
    repeats: int = 1


@dataclass(frozen=True)
class Workload:
    key: str
    pieces: list[Piece]
    figure: Callable[[list[float]], float]  # from each piece's seconds


def latency(key: str, piece: Piece) -> Workload:
    return Workload(key, [piece], lambda seconds: 1e3 * seconds[0])


def for_encoder(samples: Samples) -> list[Workload]:
    def sliced(name: str, length: int, batch_size: int | None) -> list[Piece]:
        starts = range(0, len(samples[name]), length)
        return [Piece(name, start, start + length, batch_size) for start in starts]

    def rate(name: str, pieces: list[Piece]) -> Workload:
        tokens = sum(len(text.ids) for text in samples[name])
        return Workload(name, pieces, lambda seconds: tokens / sum(seconds))

    queries = len(samples["query"])
    return [
        Workload("query", sliced("query", 25, 1), lambda seconds: 1e3 * sum(seconds) / queries),
        latency("128", Piece("128", repeats=4)),
        latency("512", Piece("512", repeats=2)),
        rate("padded", sliced("padded", 16, 16)),
        rate("corpus", sliced("corpus", 64, None)),
    ]


def for_decoder(samples: Samples, steps: int) -> list[Workload]:
    def rate(key: str, name: str) -> Workload:
        """The first token comes from the prompt's own pass, so it is taken away with it."""
        tokens = steps * len(samples[name])
        pieces = [Piece(name, new_tokens=1), Piece(name, new_tokens=steps + 1)]
        return Workload(key, pieces, lambda seconds: tokens / (seconds[1] - seconds[0]))

    return [
        rate("after 32", "32"),
        rate("batch", "batch"),
        rate("after 896", "896"),
        latency("prompt", Piece("512", new_tokens=1)),
    ]


def for_classifier(samples: Samples) -> list[Workload]:
    count = len(samples["images"])
    return [
        latency("image", Piece("images", 0, 1, repeats=3)),
        Workload("images", [Piece("images", batch_size=count)], lambda seconds: count / seconds[0]),
    ]


def workloads(kind: Kind, samples: Samples, quick: bool) -> list[Workload]:
    if kind == "Decoder":
        return for_decoder(samples, 16 if quick else 64)
    return for_encoder(samples) if kind == "Encoder" else for_classifier(samples)
