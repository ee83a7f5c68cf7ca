"""Prepares or measures one mode of one runtime, in a process that holds nothing else."""

import importlib
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from built_package import import_ingot
from engines import Floats, Subject
from workloads import Piece, Samples

Figures = dict[str, float]


@dataclass(frozen=True)
class Job:
    subject: Subject
    texts: Samples


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_megabytes() -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def import_runtime(subject: Subject) -> Any:
    return importlib.import_module(f"runtime_{subject.mode.split('-')[0]}")


class Worker:
    """Its methods are the requests."""

    def prepare(self, job: Job) -> None:
        """The folder appears whole or not at all."""
        target = job.subject.prepared
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch) / target.name
            draft.mkdir()
            subject = replace(job.subject, prepared=draft)
            import_runtime(subject).prepare(subject, job.texts["calibration"])
            draft.rename(target)

    def load(self, job: Job) -> float:
        """Gives the milliseconds to the first result."""
        # Some peers import these for their converters, and would be charged for the memory.
        sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]
        self.job = job
        runtime = import_runtime(job.subject)
        if job.subject.mode.startswith("ingot-"):
            import_ingot(job.subject.build_dir)  # a peer's import is not timed either
        start = time.perf_counter()
        self.model = getattr(runtime, job.subject.kind)(job.subject)
        self.run(Piece("first", new_tokens=1))
        return 1e3 * (time.perf_counter() - start)

    def run(self, piece: Piece) -> None:
        samples = self.job.texts[piece.name][piece.start : piece.stop]
        if self.job.subject.kind == "Decoder":
            self.model.generate(samples, piece.new_tokens)
            return
        size = piece.batch_size or self.best_batch_size
        for start in range(0, len(samples), size):
            self.model.run(samples[start : start + size])

    @cached_property
    def best_batch_size(self) -> int:
        """On the middle of the corpus."""
        sizes: tuple[int, ...] = self.model.corpus_batch_sizes
        start = max(0, len(self.job.texts["corpus"]) // 2 - 16)
        return min(sizes, key=lambda size: self.time(Piece("corpus", start, start + 32, size)))

    def time(self, piece: Piece) -> float:
        piece = replace(piece, batch_size=piece.batch_size or self.best_batch_size)
        return min(seconds(lambda: self.run(piece)) for _ in range(piece.repeats))

    def peak(self) -> float:
        return peak_megabytes()

    def answer(self, count: int) -> Floats:
        """The vectors or logits whose error is wanted."""
        samples, kind = self.job.texts["accuracy"][:count], self.job.subject.kind
        if kind == "Decoder":
            return np.concatenate([self.model.logits(text.ids) for text in samples])
        # A runtime may reuse its output's memory.
        results = (np.array(self.model.run([sample])[0]) for sample in samples)
        return np.stack([each.mean(axis=0) if kind == "Encoder" else each for each in results])


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    worker = Worker()
    while True:
        try:
            request, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        pickle.dump(getattr(worker, request)(*arguments), answers)
        answers.flush()


if __name__ == "__main__":
    main()
