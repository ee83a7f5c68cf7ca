"""Time a query and a corpus through C, C++ and Python, beside `run-model bench`."""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from built_package import import_ingot
from report import as_markdown
from texts import sentences
from worker import seconds

ROOT = Path(__file__).resolve().parents[2]
QUERY = "When was the bridge over the river built?"
QUERY_RUNS, CORPUS_RUNS = 100, 3

# Takes texts and a number of runs, and gives the median seconds of those, after one to warm up.
type Timer = Callable[[list[str], int], float]


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def timers(ingot: Any, programs: Path, model: Path) -> dict[str, Timer]:
    tokenizer = ingot.Tokenizer(model)

    def bench(texts: list[str], runs: int) -> float:
        lengths = ",".join(str(len(tokenizer.encode(text).ids)) for text in texts)
        options = ["--lengths", lengths, "--runs", runs, "--json"]
        figures = json.loads(output_of(programs / "run-model", "bench", model, *options))
        return figures["median_ms"] / 1e3

    def native(language: str, texts: list[str], runs: int) -> float:
        lines = output_of(programs / f"call_cost_{language}", model, runs + 1, *texts).split()
        return statistics.median(map(float, lines[1:]))

    def python(texts: list[str], runs: int) -> float:
        work = partial(ingot.Embedder(model, pooling="mean").encode, texts)
        return statistics.median([seconds(work) for _ in range(runs + 1)][1:])

    return {
        "run-model bench": bench,
        "C": partial(native, "c"),
        "C++": partial(native, "cpp"),
        "Python": python,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=ROOT / "models/exported/all-MiniLM-L6-v2")
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build")
    parser.add_argument("--text-dir", type=Path, help="holds sentences.txt, a text a line")
    parser.add_argument("--count", type=int, default=256, help="texts in the corpus")
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    corpus = sentences(arguments.text_dir, arguments.count)
    ingot = import_ingot(arguments.build_dir)
    callers = timers(ingot, arguments.build_dir / "bin", arguments.model)

    # They take turns, so that a busy host slows them all alike.
    rounds = [
        [(time([QUERY], QUERY_RUNS), time(corpus, CORPUS_RUNS)) for time in callers.values()]
        for _ in range(arguments.rounds)
    ]
    best = [tuple(map(min, zip(*times, strict=True))) for times in zip(*rounds, strict=True)]
    table = [["Caller", "Query, ms", "Of bench's time", "Corpus, texts/s", "Of bench's rate"]]
    for name, (query, whole) in zip(callers, best, strict=True):
        latency = [f"{query * 1e3:.3f}", f"{query / best[0][0]:.1%}"]
        table.append([name, *latency, f"{len(corpus) / whole:.0f}", f"{best[0][1] / whole:.1%}"])
    print(as_markdown(table))


if __name__ == "__main__":
    main()
