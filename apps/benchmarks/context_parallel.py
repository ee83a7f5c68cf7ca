"""Time one long prompt in one process, and split between ranks. Each process has one thread."""

import argparse
import ctypes as c
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from engines import Subject, Text
from runtime_ingot import POINTER, Callback, CText, Decoder
from texts import Texts

ROOT = Path(__file__).resolve().parents[2]
MPIRUN = Path(sys.executable).with_name("mpirun")
STEPS = 32
PAGE = 64

LogCallback = c.CFUNCTYPE(None, POINTER, c.c_int, CText)


def own_mebibytes() -> float:
    """Resident memory that is neither a file's nor shared."""
    [kibibytes] = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) / 1024


def measure(subject: Subject, ranks: int, prompt: str) -> None:
    """Runs on each rank. Rank 0 prints the figures."""
    model, rank = Decoder(subject), 0
    if ranks > 1:
        group = model.create("group_create_mpi", None)
        model.generator = model.create("generator_create_split", model.model, group)
        rank = model.get(c.c_int, "group_rank", group)
    model.generate([Text(prompt[:100], [])], 2)

    times: list[float] = []
    messages: list[bytes] = []

    def note_time(_context: Any, _event: Any) -> bool:
        times.append(time.perf_counter())
        return True

    log = LogCallback(lambda _context, _level, text: messages.append(text.data[: text.size]))
    model.get(None, "set_log_callback", log, None)
    model.go_on = Callback(note_time)
    before, start = own_mebibytes(), time.perf_counter()
    model.generate([Text(prompt, [])], STEPS + 1)
    model.get(None, "set_log_callback", None, None)
    figures = {
        "prompt": times[0] - start,
        "step": (times[-1] - times[0]) / STEPS,
        "added": own_mebibytes() - before,
        "pages": messages[-1].split(b": ")[1].decode().split() if ranks > 1 else [],
    }
    if rank == 0:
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
        library = arguments.build_dir.resolve() / "lib/libingot.so"
        subject = Subject(f"ingot-{arguments.level}", folder, "", "Decoder", folder, library, 1)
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
