"""Has the modes take turns at each piece of work, so that a busy host slows them all alike."""

import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from worker import Figures, Job
from workloads import Piece, Workload

WORKER = Path(__file__).with_name("worker.py")
MOST_PASSES = 8


class Turn:
    """One mode's process. It is suspended between requests, as idle threads may spin."""

    def __init__(self, python: str, job: Job) -> None:
        self.job = job
        self.best: dict[Piece, float] = {}
        # Converters write pages, so a worker's output is shown only on failure.
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([python, WORKER], stdin=pipe, stdout=pipe, stderr=self.log)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.log.close()

    def ask(self, request: str, *arguments: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        try:
            pickle.dump((request, arguments), self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            status = self.process.wait()
            self.log.seek(0)
            output = self.log.read().decode(errors="replace")
            sys.exit(f"{output}\n{self.job.subject.mode} failed to {request} (status {status})")
        self.process.send_signal(signal.SIGSTOP)
        return answer

    def figures(self, workloads: list[Workload]) -> Figures:
        return {w.key: w.figure([self.best[piece] for piece in w.pieces]) for w in workloads}


def take_turns(workload: Workload, turns: list[Turn]) -> float:
    """Times each piece once more in each mode, and gives the seconds that this took."""
    start = time.monotonic()
    for piece in workload.pieces:
        for turn in turns:
            seconds = turn.ask("time", piece)
            turn.best[piece] = min(seconds, turn.best.get(piece, seconds))
    return time.monotonic() - start


def repeat(
    workloads: list[Workload], contenders: Callable[[Workload], list[Turn]], deadline: float
) -> None:
    """Runs each workload once more, now warm, and again for as long as there is time."""
    cost = {each.key: take_turns(each, contenders(each)) for each in workloads}
    for _ in range(2, MOST_PASSES):
        for each in sorted(workloads, key=lambda workload: cost[workload.key]):
            if time.monotonic() + cost[each.key] < deadline:
                cost[each.key] = take_turns(each, contenders(each))
