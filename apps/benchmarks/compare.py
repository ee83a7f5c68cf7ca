"""Time Ingot beside its peers on real models. See README.md in this folder."""

import argparse
import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from chart import draw
from engines import Floats, Subject
from report import REFERENCE, as_markdown, cosine_errors, kl_divergence, make_table
from texts import Texts
from worker import Figures, Job

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# By their names in models/export.py, with the repositories that peers convert.
ENCODERS = {
    "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2",
    "bert-base-uncased-features": "google-bert/bert-base-uncased",
}
DECODERS = {
    "gpt2": "openai-community/gpt2",
    "SmolLM2-135M-Instruct": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
LEVELS = ["exact", "high", "fast"]
SHARED_PEERS = ["openvino-f32", "openvino-bf16", "openvino-w8", "ct2-f32", "ct2-int8"]
ENCODER_PEERS = ["ort-tuned-f32", "ort-tuned-int8", *SHARED_PEERS, "openvino-int8"]
DECODER_PEERS = ["ort-int8", *SHARED_PEERS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build-dir", type=Path, default=ROOT / "build")
    add("--text-dir", type=Path, help="holds sentences.txt and paragraphs.txt, a text a line")
    add("--models", nargs="+", choices=ENCODERS | DECODERS, default=[*ENCODERS, "gpt2"])
    add("--levels", nargs="+", choices=LEVELS, default=LEVELS)
    add(
        "--peers", nargs="+", choices=["all", *sorted({*ENCODER_PEERS, *DECODER_PEERS})], default=[]
    )
    add("--peer-python", default=sys.executable, help="the Python that has the further peers")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--quick", action="store_true", help="a little of each workload, once, to see that it runs")
    add("--markdown", type=Path, metavar="FILE", help="write the tables here too")
    add("--chart", type=Path, metavar="FILE", help="draw speed against error, as .png or .svg")
    arguments = parser.parse_args()
    arguments.library = arguments.build_dir.resolve() / "lib/libingot.so"
    needed = [arguments.library]
    if arguments.text_dir:
        needed += [arguments.text_dir / "sentences.txt", arguments.text_dir / "paragraphs.txt"]
    for file in needed:
        if not file.is_file():
            parser.error(f"{file} is missing")
    return arguments


def run_worker(python: str, step: str, job: Job) -> None:
    # Converters write pages, so a worker's output is shown only on failure.
    result = subprocess.run(
        [python, HERE / "worker.py", step], input=pickle.dumps(job), capture_output=True
    )
    if result.returncode != 0:
        output = (result.stdout + result.stderr).decode(errors="replace")
        sys.exit(f"{output}\nCould not {step} {job.subject.mode} (status {result.returncode})")


def read_into_cache(files: list[Path]) -> None:
    """Otherwise the first mode alone would wait for the disk."""
    for path in files:
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass


def measure(job: Job, peer_python: str) -> tuple[Figures, Floats]:
    mode = job.subject.mode
    print(f"{job.subject.folder.name}: {mode}", file=sys.stderr)
    python = sys.executable if mode.startswith(("ingot", "ort")) else peer_python
    if not mode.startswith(("ingot", REFERENCE)) and not job.subject.prepared.exists():
        run_worker(python, "prepare", job)
    read_into_cache([job.subject.onnx_file, *job.subject.prepared.glob("*")])
    run_worker(python, "measure", job)
    return pickle.loads(job.result_file.read_bytes())


def compare(model: str, arguments: argparse.Namespace, scratch: Path) -> dict[str, Figures]:
    export = [sys.executable, str(ROOT / "models/export.py"), model]
    folder = Path(subprocess.check_output(export, text=True).splitlines()[-1])
    is_decoder = model in DECODERS
    source = Texts(folder, arguments.text_dir)
    texts = (source.for_decoder if is_decoder else source.for_encoder)(arguments.quick)
    offered = DECODER_PEERS if is_decoder else ENCODER_PEERS
    peers = [peer for peer in offered if {peer, "all"} & set(arguments.peers)]
    results: dict[str, Figures] = {}
    for mode in [REFERENCE, *peers, *(f"ingot-{level}" for level in arguments.levels)]:
        subject = Subject(
            mode=mode,
            folder=folder,
            repository=(ENCODERS | DECODERS)[model],
            is_decoder=is_decoder,
            prepared=folder.parent / ".peers" / model / mode,
            library=arguments.library,
            threads=arguments.threads,
        )
        job = Job(subject, texts, arguments.quick, scratch / "result")
        figures, values = measure(job, arguments.peer_python)
        if mode == REFERENCE:
            reference = values
        results[mode] = figures | (kl_divergence if is_decoder else cosine_errors)(
            values, reference
        )
    return results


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
    with tempfile.TemporaryDirectory() as scratch:
        for model in arguments.models:
            results[model] = compare(model, arguments, Path(scratch))
            sections.append(as_markdown(make_table(model, model in DECODERS, results[model])))
            print(sections[-1], flush=True)
    if arguments.markdown:
        write_tables(arguments.markdown, "\n".join(sections))
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
