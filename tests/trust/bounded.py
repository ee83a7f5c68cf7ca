"""Runs `run-model` under a cap on memory, and measures what it takes."""

import os
import resource
import subprocess
import tempfile
from dataclasses import dataclass

MEMORY_CAP = 2_000_000_000
MOST_SECONDS = 60  # after which it is killed, so that a hang is a failure


@dataclass
class Outcome:
    status: int
    message: str
    seconds: float  # of processor time, which a busy machine does not stretch


def limit():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))


def run_bounded(run_model, *arguments):
    with tempfile.TemporaryFile() as messages:
        command = [run_model.program, *map(str, arguments)]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        process = subprocess.Popen(command, stderr=messages, preexec_fn=limit, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        messages.seek(0)
        message = messages.read().decode(errors="replace")
    seconds = usage.ru_utime + usage.ru_stime
    return Outcome(process.returncode, message, seconds)


def assert_refused_quickly(outcome, cause):
    print(f"{outcome.seconds:.2f} s: {outcome.message[-120:].strip()}")
    assert outcome.status == 2, outcome.message[-2000:]
    assert cause in outcome.message[-300:]
    assert outcome.seconds < 1
