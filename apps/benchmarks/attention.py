"""Time the attention call beside PyTorch's scaled_dot_product_attention in f32, on the CPU."""

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from built_package import import_ingot
from report import as_markdown
from worker import peak_megabytes, seconds

ROOT = Path(__file__).resolve().parents[2]
LEVELS = ["exact", "high", "fast"]
HEADS = 8
WINDOW = 256
LEAST_ROUNDS = 3
LEAST_SECONDS = 0.5

Work = Callable[[], object]


def operands(tokens: int, head_size: int) -> list[Any]:
    """Q, K, V, and room for the result."""
    random = np.random.default_rng(0)
    return [random.standard_normal((1, HEADS, tokens, head_size), np.float32) for _ in range(4)]


def ours(settings: argparse.Namespace, arrays: list[Any], level: str, **fields: Any) -> Work:
    sizes = {"heads": HEADS, "head_size": arrays[0].shape[3], "threads": settings.threads}
    call = import_ingot(settings.build_dir).Attention(precision=level, **sizes, **fields)
    return partial(call, *arrays[:3], layout="bhsd", out=arrays[3])


def best_times(contenders: list[Work]) -> list[float]:
    """They take turns, so that a busy host slows them all alike."""
    rounds: list[list[float]] = []
    while len(rounds) < LEAST_ROUNDS or np.sum(rounds) < LEAST_SECONDS:
        rounds.append([seconds(work) for work in contenders])
    return list(np.min(rounds, axis=0))


def against_pytorch(settings: argparse.Namespace) -> list[list[str]]:
    import torch  # not in the processes that measure memory

    torch.set_num_threads(settings.threads)
    torch.set_grad_enabled(False)
    table = [["Head size, mask", "Tokens", "PyTorch, ms", *LEVELS, "Errors"]]
    for head_size, causal, tokens in product(settings.head_sizes, (False, True), settings.tokens):
        arrays = operands(tokens, head_size)
        tensors = map(torch.from_numpy, arrays[:3])
        theirs = partial(
            torch.nn.functional.scaled_dot_product_attention, *tensors, is_causal=causal
        )
        calls = [ours(settings, arrays, level, causal=causal) for level in LEVELS]
        expected = theirs().numpy()
        errors = []
        for call in calls:
            call()
            # Not NumPy's norm, which would leave BLAS threads spinning.
            errors.append(
                np.sqrt(np.square(arrays[3] - expected).sum() / np.square(expected).sum())
            )
        rival, *times = best_times([theirs, *calls])
        table.append(
            [
                f"{head_size}, {'causal' if causal else 'none'}",
                str(tokens),
                f"{rival * 1e3:.3g}" if rival < 1 else f"{rival * 1e3:.0f}",
                *(f"{rival / time:.2f}x" for time in times),
                " ".join(f"{error:.0e}" for error in errors),
            ]
        )
    return table


def added_megabytes(settings: argparse.Namespace, tokens: int, rotary: bool) -> float:
    """Beyond the arrays, and beyond the library with its threads started."""
    fields: dict[str, Any] = {"rotary": {} if rotary else None}
    small, arrays = operands(8, 64), operands(tokens, 64)
    ours(settings, small, "high", **fields)()
    before = peak_megabytes()
    ours(settings, arrays, "high", causal=True, **fields)()
    return peak_megabytes() - before


def against_length(settings: argparse.Namespace) -> list[list[str]]:
    table = [["Tokens", "Arrays, MiB", "Added, MiB", "With rotary, MiB", f"Window of {WINDOW}, ms"]]
    window = (WINDOW - 1, 0)
    for tokens in (1024, 2048, 4096, 8192, 16384):
        arrays = operands(tokens, 64)
        figures = [sum(array.nbytes for array in arrays) / 2**20]
        for rotary in (False, True):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                figures.append(fresh.submit(added_megabytes, settings, tokens, rotary).result())
        figures.append(best_times([ours(settings, arrays, "high", window=window)])[0] * 1e3)
        table.append([str(tokens), *(f"{figure:.1f}" for figure in figures)])
    return table


def main() -> None:
    tables = {"pytorch": against_pytorch, "length": against_length}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--head-sizes", nargs="+", type=int, default=[64, 128])
    parser.add_argument("--tokens", nargs="+", type=int, default=[128 << i for i in range(7)])
    settings = parser.parse_args()
    for name in settings.tables:
        print(as_markdown(tables[name](settings)), flush=True)


if __name__ == "__main__":
    main()
