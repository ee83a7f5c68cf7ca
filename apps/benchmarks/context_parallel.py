"""Time one long prompt in one process, and split between ranks. Each process has one thread."""

import argparse
import io
import json
import logging
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from built_package import import_ingot
from engines import Subject
from runtime_ingot import GREEDY, load
from texts import Texts

ROOT = Path(__file__).resolve().parents[2]
MPIRUN = Path(sys.executable).with_name("mpirun")
STEPS = 32
PAGE = 64


def own_mebibytes() -> float:
    """Resident memory that is neither a file's nor shared."""
    [kibibytes] = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) / 1024


def measure(subject: Subject, ranks: int, prompt: str) -> None:
    """Runs on each rank. Rank 0 prints the figures."""
    group = import_ingot(subject.build_dir).Group() if ranks > 1 else None
    generator = load("Generator", subject, group=group)
    generator.generate(prompt[:100], max_tokens=2, **GREEDY)

    messages = io.StringIO()
    logging.basicConfig(stream=messages, level=logging.DEBUG)
    before, start = own_mebibytes(), time.perf_counter()
    times = [time.perf_counter() for _ in generator.events(prompt, max_tokens=STEPS + 1, **GREEDY)]
    figures = {
        "prompt": times[0] - start,
        "step": (times[-1] - times[0]) / STEPS,
        "added": own_mebibytes() - before,
        "pages": messages.getvalue().rpartition(": ")[2].split() if group else [],
    }
    if not group or group.rank == 0:
        print(json.dumps(figures))


def launch(ranks: int) -> dict[str, Any]:
    launcher = [str(MPIRUN), "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, sys.executable, *sys.argv, "--as-one-of", str(ranks)]
    return json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="SmolLM2-135M-Instruct", help="as in models/export.py")
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build")
    parser.add_argument("--text-dir", type=Path, help="holds sentences.txt and paragraphs.txt")
    parser.add_argument("--tokens", type=int, default=8000, help="in the prompt")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2], help="1 runs without MPI")
    parser.add_argument("--level", choices=["exact", "high", "fast"], default="high")
    parser.add_argument("--runs", type=int, default=3, help="of which the best counts")
    parser.add_argument("--as-one-of", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    folder = ROOT / "models/exported" / arguments.model
    if arguments.as_one_of:
        build_dir = arguments.build_dir
        subject = Subject(f"ingot-{arguments.level}", folder, "", "Decoder", folder, build_dir, 1)
        prompt = Texts(folder, arguments.text_dir).passage(arguments.tokens)
        measure(subject, arguments.as_one_of, prompt.text)
        return

    export = [sys.executable, str(ROOT / "models/export.py"), arguments.model]
    subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
    # They take turns, so that a busy host slows them alike.
    turns = [[launch(ranks) for ranks in arguments.ranks] for _ in range(arguments.runs)]
    print("| Ranks | Prompt, s | Gain | Step, ms | Pages on each rank | Added on rank 0, MiB |")
    print("|---" * 6 + "|")
    first = min(turn[0]["prompt"] for turn in turns)
    for ranks, runs in zip(arguments.ranks, zip(*turns, strict=True), strict=True):
        seconds, step = (min(run[key] for run in runs) for key in ("prompt", "step"))
        pages = ", ".join(runs[0]["pages"]) or -(-(arguments.tokens + STEPS) // PAGE)
        print(
            f"| {ranks} | {seconds:.2f} | {first / seconds:.2f}x | {1e3 * step:.1f} | {pages} "
            f"| {runs[0]['added']:.0f} |"
        )


if __name__ == "__main__":
    main()
