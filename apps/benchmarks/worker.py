"""Prepares or measures one mode of one runtime, in a process that holds nothing else."""

import importlib
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from engines import Decoder, Encoder, Floats, Subject, Text

Figures = dict[str, float]


@dataclass(frozen=True)
class Job:
    subject: Subject
    texts: dict[str, list[Text]]
    quick: bool
    result_file: Path

    def best_seconds(self, work: Callable[[], object], repeats: int) -> float:
        def seconds() -> float:
            start = time.perf_counter()
            work()
            return time.perf_counter() - start

        return min(seconds() for _ in range(1 if self.quick else repeats))


def time_encoder(encoder: Encoder, job: Job) -> Figures:
    def seconds(name: str, batch_size: int, repeats: int) -> float:
        texts = job.texts[name]
        batches = [texts[i : i + batch_size] for i in range(0, len(texts), batch_size)]

        def run_all() -> None:
            for batch in batches:
                encoder.run(batch)

        return job.best_seconds(run_all, repeats)

    def rate(name: str, batch_size: int) -> float:
        return sum(len(text.ids) for text in job.texts[name]) / seconds(name, batch_size, 3)

    return {
        "query": 1e3 * seconds("query", 1, 3) / len(job.texts["query"]),
        "128": 1e3 * seconds("128", 1, 10),
        "512": 1e3 * seconds("512", 1, 10),
        "padded": rate("padded", 16),
        "corpus": max(rate("corpus", size) for size in encoder.corpus_batch_sizes),
    }


def time_decoder(decoder: Decoder, job: Job) -> Figures:
    steps = 16 if job.quick else 64

    def seconds(name: str, count: int) -> float:
        return job.best_seconds(lambda: decoder.generate(job.texts[name], count), 3)

    def rate(name: str) -> float:
        """The first token comes from the prompt's own pass, so it is taken away with it."""
        decoder.generate(job.texts[name], 1)
        return steps * len(job.texts[name]) / (seconds(name, steps + 1) - seconds(name, 1))

    return {
        "prompt": 1e3 * seconds("512", 1),
        "after 32": rate("32"),
        "after 896": rate("896"),
        "batch": rate("batch"),
    }


def peak_megabytes() -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def measure(runtime: Any, job: Job) -> tuple[Figures, Floats]:
    """Gives the figures, and the vectors or logits whose error is wanted."""
    start = time.perf_counter()
    if job.subject.is_decoder:
        model = runtime.Decoder(job.subject)
        model.generate(job.texts["first"], 1)
    else:
        model = runtime.Encoder(job.subject)
        model.run(job.texts["first"])
    figures = {"first": 1e3 * (time.perf_counter() - start)}
    figures |= (time_decoder if job.subject.is_decoder else time_encoder)(model, job)
    figures["peak"] = peak_megabytes()
    texts = job.texts["accuracy"]
    if job.subject.is_decoder:
        return figures, np.concatenate([model.logits(text.ids) for text in texts])
    return figures, np.stack([model.run([text])[0].mean(axis=0) for text in texts])


def prepare(runtime: Any, job: Job) -> None:
    """The folder appears whole or not at all."""
    target = job.subject.prepared
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch) / target.name
        draft.mkdir()
        runtime.prepare(replace(job.subject, prepared=draft), job.texts["calibration"])
        draft.rename(target)


def main() -> None:
    job = pickle.load(sys.stdin.buffer)
    runtime = importlib.import_module(f"runtime_{job.subject.mode.split('-')[0]}")
    if sys.argv[1] == "prepare":
        prepare(runtime, job)
    else:
        job.result_file.write_bytes(pickle.dumps(measure(runtime, job)))


if __name__ == "__main__":
    main()
