"""Time Ingot beside its peers on real models. See README.md in this folder."""

import argparse
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from chart import draw
from engines import Kind, Subject
from report import (
    COLUMNS,
    REFERENCE,
    as_markdown,
    cosine_errors,
    decides_a_ratio,
    kl_divergence,
    make_table,
)
from texts import Texts, made_up_images
from turns import Turn, repeat, take_turns
from worker import Figures, Job
from workloads import Samples, Workload, workloads

ROOT = Path(__file__).resolve().parents[2]

# By their names in models/export.py, with the repositories that peers convert.
MODELS: dict[str, tuple[Kind, str]] = {
    "all-MiniLM-L6-v2": ("Encoder", "sentence-transformers/all-MiniLM-L6-v2"),
    "bert-base-uncased-features": ("Encoder", "google-bert/bert-base-uncased"),
    "gpt2": ("Decoder", "openai-community/gpt2"),
    "SmolLM2-135M-Instruct": ("Decoder", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "all-mpnet-base-v2": ("Encoder", "sentence-transformers/all-mpnet-base-v2"),
    "xlm-roberta-base": ("Encoder", "FacebookAI/xlm-roberta-base"),
    "distilbert-base-uncased": ("Encoder", "distilbert/distilbert-base-uncased"),
    "vit-base-patch16-224": ("Classifier", "google/vit-base-patch16-224"),
}
WITHOUT_CT2 = ["all-mpnet-base-v2", "vit-base-patch16-224"]  # it has no converter for them
LEVELS = ["exact", "high", "fast"]
SHARED_PEERS = ["openvino-f32", "openvino-bf16", "openvino-w8", "ct2-f32", "ct2-int8"]
ENCODER_PEERS = ["ort-tuned-f32", "ort-tuned-int8", *SHARED_PEERS, "openvino-int8"]
DECODER_PEERS = ["ort-int8", *SHARED_PEERS]
SAME_CONVERSION = {"ct2-int8": "ct2-f32", "openvino-bf16": "openvino-f32"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build-dir", type=Path, default=ROOT / "build")
    add("--text-dir", type=Path, help="holds sentences.txt and paragraphs.txt, a text a line")
    add("--models", nargs="+", choices=MODELS, default=[*MODELS][:3])
    add("--levels", nargs="*", choices=LEVELS, default=LEVELS)
    add(
        "--peers", nargs="+", choices=["all", *sorted({*ENCODER_PEERS, *DECODER_PEERS})], default=[]
    )
    add("--peer-python", default=sys.executable, help="the Python that has the further peers")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--seconds", type=float, default=150, help="for each model: start no third run after this")
    add("--prepare", action="store_true", help="only convert the models for the peers")
    add("--quick", action="store_true", help="a little of each workload, once, to see that it runs")
    add("--markdown", type=Path, metavar="FILE", help="write the tables here too")
    add("--chart", type=Path, metavar="FILE", help="draw speed against error, as .png or .svg")
    arguments = parser.parse_args()
    needed = [arguments.build_dir / "python/ingot/__init__.py"]
    if arguments.text_dir:
        needed += [arguments.text_dir / "sentences.txt", arguments.text_dir / "paragraphs.txt"]
    for file in needed:
        if not file.is_file():
            parser.error(f"{file} is missing")
    return arguments


def read_into_cache(files: list[Path]) -> None:
    """Otherwise the first mode alone would wait for the disk."""
    for path in files:
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass


def make_jobs(model: str, arguments: argparse.Namespace) -> list[Job]:
    export = [sys.executable, str(ROOT / "models/export.py"), model]
    folder = Path(subprocess.check_output(export, text=True).splitlines()[-1])
    kind, repository = MODELS[model]
    samples: Samples
    if kind == "Classifier":
        samples = made_up_images(arguments.quick)
    else:
        source = Texts(folder, arguments.text_dir)
        samples = (source.for_decoder if kind == "Decoder" else source.for_encoder)(arguments.quick)
    peers = [
        peer
        for peer in (DECODER_PEERS if kind == "Decoder" else ENCODER_PEERS)
        if {peer, "all"} & set(arguments.peers)
        and not (peer.startswith("ct2") and model in WITHOUT_CT2)
    ]

    def job(mode: str) -> Job:
        prepared = folder.parent / ".peers" / model / SAME_CONVERSION.get(mode, mode)
        build_dir, threads = arguments.build_dir.resolve(), arguments.threads
        return Job(Subject(mode, folder, repository, kind, prepared, build_dir, threads), samples)

    return [job(mode) for mode in [REFERENCE, *peers, *(f"ingot-{x}" for x in arguments.levels)]]


def start(job: Job, peer_python: str) -> closing[Turn]:
    own = job.subject.mode.startswith(("ingot", "ort"))
    return closing(Turn(sys.executable if own else peer_python, job))


def prepare(jobs: list[Job], peer_python: str) -> None:
    for job in jobs:
        subject = job.subject
        if not subject.mode.startswith(("ingot", REFERENCE)) and not subject.prepared.exists():
            print(f"{subject.folder.name}: converting for {subject.mode}", file=sys.stderr)
            with start(job, peer_python) as turn:
                turn.ask("prepare", job)


def measure_errors(turns: dict[str, Turn], results: dict[str, Figures]) -> None:
    job = turns[REFERENCE].job
    count = len(job.texts["accuracy"])
    reference = turns[REFERENCE].ask("answer", count)
    errors = cosine_errors if job.subject.kind == "Encoder" else kl_divergence
    for mode, turn in turns.items():
        # An f32 mode is a rival anyway, so a part shows enough: that it runs the same model.
        values = turn.ask("answer", max(1, count // 8) if mode.endswith("f32") else count)
        results[mode] |= errors(values, reference[: len(values)])


def compare(jobs: list[Job], arguments: argparse.Namespace) -> dict[str, Figures]:
    deadline = time.monotonic() + arguments.seconds
    name, kind = jobs[0].subject.folder.name, jobs[0].subject.kind
    work = workloads(kind, jobs[0].texts, arguments.quick)
    turns: dict[str, Turn] = {}
    results: dict[str, Figures] = {}

    def contenders(workload: Workload) -> list[Turn]:
        for mode, turn in turns.items():
            results[mode] |= turn.figures([workload])
        [column] = (each for each in COLUMNS[kind] if each.key == workload.key)
        return [turn for mode, turn in turns.items() if decides_a_ratio(mode, column, results)]

    with ExitStack() as processes:
        print(f"{name}: loading", file=sys.stderr)
        for job in jobs:
            read_into_cache([job.subject.onnx_file, *job.subject.prepared.glob("*")])
            os.environ["INGOT_CACHE_DIR"] = processes.enter_context(TemporaryDirectory())
            loads = []
            if job.subject.mode.startswith("ingot"):
                with start(job, arguments.peer_python) as turn:
                    loads.append(turn.ask("load", job))
            turn = processes.enter_context(start(job, arguments.peer_python))
            turns[job.subject.mode] = turn
            loads.append(turn.ask("load", job))
            results[job.subject.mode] = {"first load": loads[0], "first": loads[-1]}
        for workload in work:
            print(f"{name}: {workload.key}", file=sys.stderr)
            take_turns(workload, list(turns.values()))
        for mode, turn in turns.items():
            results[mode]["peak"] = turn.ask("peak")
        print(f"{name}: errors, and further runs", file=sys.stderr)
        measure_errors(turns, results)
        if not arguments.quick:
            repeat(work, contenders, deadline)
    return {mode: results[mode] | turn.figures(work) for mode, turn in turns.items()}


def describe_run(arguments: argparse.Namespace) -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    lines = [
        f"{arguments.threads} threads on {names[0] if names else os.uname().machine}.",
        "Ingot's times include tokenising and pooling; the peers' do not.",
        "A ratio above 1 is in Ingot's favour.",
    ]
    if arguments.text_dir is None:
        lines.append("The text is made up, so errors say little. For real text, pass TEXT_DIR.")
    if arguments.quick:
        lines.append("This was a quick run, whose times are not measurements.")
    return "".join(line + "\n" for line in lines)


def write_tables(file: Path, tables: str) -> None:
    """Keeps what a page says above and below its marked tables."""
    mark = "<!-- make bench -->"
    before, *rest = (file.read_text() if file.exists() else "").split(mark)
    after = rest[1] if len(rest) > 1 else "\n"
    file.write_text(f"{before}{mark}\n{tables}{mark}{after}")


def main() -> None:
    arguments = parse_arguments()
    sections = [describe_run(arguments)]
    print(sections[0], flush=True)
    results = {}
    for model in arguments.models:
        jobs = make_jobs(model, arguments)
        prepare(jobs, arguments.peer_python)
        if arguments.prepare:
            continue
        results[model] = compare(jobs, arguments)
        sections.append(as_markdown(make_table(model, MODELS[model][0], results[model])))
        print(sections[-1], flush=True)
    if arguments.markdown:
        write_tables(arguments.markdown, "\n".join(sections))
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
