"""A wheel's `run-model` command. It stands outside the package, so that NumPy is not imported."""

import _signal  # `signal` imports enum, which takes as long as the rest of the start
import os
import sys


def main() -> None:
    # Python ignores these, and a program inherits that.
    for number in _signal.SIGPIPE, _signal.SIGXFSZ:
        _signal.signal(number, _signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "ingot", "bin", "run-model")
    os.execv(program, ["run-model", *sys.argv[1:]])
