"""Time each text job, from text to result, beside the reference library's own call."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from engines import Subject
from runtime_ingot import load
from texts import sentences

ROOT = Path(__file__).resolve().parents[2]
QUERY = "When was the bridge over the river built?"
SINGLE_TEXTS = 40

type Call = Callable[[list[str]], Any]


@dataclass(frozen=True)
class Job:
    task: str
    repository: str


JOBS = {
    name: Job("embed", f"sentence-transformers/{name}")
    for name in ("all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2")
} | {
    "ms-marco-MiniLM-L6-v2": Job("rerank", "cross-encoder/ms-marco-MiniLM-L6-v2"),
    "distilbert-sst-2": Job(
        "text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    ),
    "bert-base-NER": Job("token-classification", "dslim/bert-base-NER"),
}


def seconds(call: Call, texts: list[str]) -> float:
    start = time.perf_counter()
    results = call(texts)
    elapsed = time.perf_counter() - start
    assert len(results) == len(texts)
    return elapsed


def reference_call(job: Job, threads: int, sample: list[str]) -> Call:
    import torch
    from sentence_transformers import CrossEncoder, SentenceTransformer
    from transformers import logging, pipeline

    logging.set_verbosity_error()
    torch.set_num_threads(threads)
    if job.task == "embed":
        return SentenceTransformer(job.repository, device="cpu").encode
    if job.task == "rerank":
        return partial(CrossEncoder(job.repository, device="cpu").rank, QUERY)
    labels_text = job.task == "text-classification"
    options = {"truncation": True} if labels_text else {"aggregation_strategy": "simple"}
    run = pipeline(job.task, job.repository, device="cpu", **options)
    run(sample[:1])
    # A pipeline takes one text at a time unless it is told otherwise, so it gets its best setting.
    calls: list[Call] = [partial(run, batch_size=size) for size in (1, 8, 32)]
    return min(calls, key=lambda call: seconds(call, sample))


def ingot_call(job: Job, subject: Subject) -> Call:
    if job.task == "embed":
        return load("Embedder", subject).encode
    if job.task == "rerank":
        return partial(load("Reranker", subject).rank, QUERY)
    return load("Classifier", subject).classify


def measure(job: Job, subject: Subject, texts: list[str]) -> tuple[float, float]:
    """The median seconds for one text, and the seconds for all of them in one call."""
    if subject.mode == "reference":
        call = reference_call(job, subject.threads, texts[:32])
    else:
        call = ingot_call(job, subject)
    call(texts[:8])
    one = statistics.median(seconds(call, [text]) for text in texts[:SINGLE_TEXTS])
    return one, seconds(call, texts)


def cells(times: tuple[float, ...], scale: float, unit: str) -> str:
    theirs, ours = (each * scale for each in times)
    return f"{theirs:.1f} {unit} | {ours:.1f} {unit} | {theirs / ours:.1f}\u00d7"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build")
    parser.add_argument("--text-dir", type=Path, help="holds sentences.txt, a text a line")
    parser.add_argument("--count", type=int, default=2000, help="texts in the large call")
    parser.add_argument("--level", choices=["exact", "high", "fast"], default="high")
    arguments = parser.parse_args()
    texts = sentences(arguments.text_dir, arguments.count)
    export = [sys.executable, str(ROOT / "models/export.py"), *arguments.models]
    subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
    build_dir, threads = arguments.build_dir.resolve(), os.sched_getaffinity(0)

    print(
        f"| Model | 1 text: library | Ingot | Gain | {len(texts):,} texts: library | Ingot | Gain |"
    )
    print("|---" * 7 + "|")
    for name in arguments.models:
        job, folder, times = JOBS[name], ROOT / "models/exported" / name, []
        for mode in ("reference", f"ingot-{arguments.level}"):
            subject = Subject(
                mode, folder, job.repository, "Encoder", folder, build_dir, len(threads)
            )
            # A process for each, so that neither's threads or settings reach the other.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                times.append(process.submit(measure, job, subject, texts).result())
        one, whole = zip(*times, strict=True)
        print(f"| {name} | {cells(one, 1e3, 'ms')} | {cells(whole, 1, 's')} |", flush=True)


if __name__ == "__main__":
    main()
