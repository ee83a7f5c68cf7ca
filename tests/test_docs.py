"""Every command on the job pages of docs/ runs, and prints what its page shows.

A job page is one that the table of commands in docs/run-model.md links to, or any with a `console`
block. Its blocks run in order, in one shell, in an empty folder where `models/` is the project's
and `run-model` is on the path. Each `models/exported/NAME` that the page names is exported first.

- In an `sh` block, every command must succeed.
- In a `console` block, commands start with `$ ` and go on over lines that end in a backslash. They
  must succeed too, and the lines below one are what it prints, messages included. There `...`
  stands for any text, and a fraction may be off by 0.002 or by one in its last digit.
- To show a failure, write `COMMAND || echo "status $?"`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
FRACTION = r"(-?\d+\.\d+(?:e[-+]?\d+)?)"
NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
SEPARATOR = "\x1e"


def job_pages():
    table = (DOCS / "run-model.md").read_text().partition("\n## ")[0]
    linked = set(re.findall(r"^\| \[`.*?`\]\(([\w-]+\.md)", table, re.MULTILINE))
    shown = {page.name for page in DOCS.glob("*.md") if "```console\n" in page.read_text()}
    return sorted(linked | shown)


def steps_of(page):
    """Commands, each with the output that the page shows for it, or None."""
    for kind, block in re.findall(r"^```(\w*)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL):
        if kind == "sh":
            yield block, None
        elif kind == "console":
            yield from re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def shows(shown, printed):
    parts = re.split(FRACTION, shown.strip())
    literals = (".*?".join(map(re.escape, part.split("..."))) for part in parts[::2])
    match = re.fullmatch(NUMBER.join(literals), printed.strip(), re.DOTALL)
    return match is not None and all(
        abs(float(found) - float(number)) <= max(0.002, 10.0 ** -len(number.partition(".")[2]))
        for number, found in zip(parts[1::2], match.groups(), strict=True)
    )


def test_shown_output_is_compared():
    shown = '{"label":"A","score":0.9871,...}\n'
    assert shows(shown, '{"label":"A","score":0.98705,"more":1}\n')
    assert not shows(shown, '{"label":"B","score":0.98705,"more":1}\n')
    assert not shows(shown, '{"label":"A","score":0.97,"more":1}\n')
    assert not shows("", "a warning\n")


@pytest.mark.slow
@pytest.mark.parametrize("name", job_pages())
def test_a_page_runs_as_shown(run_model, exported, tmp_path, name):
    page = (DOCS / name).read_text()
    steps = list(steps_of(page))
    assert steps
    for model in set(re.findall(r"models/exported/([\w.-]*\w)", page)):
        exported(model)
    (tmp_path / "models").symlink_to(ROOT / "models")
    folders = [run_model.program.parent, Path(sys.executable).parent, os.environ["PATH"]]
    result = subprocess.run(
        ["bash", "-e", "-c", "".join(f"{command}echo {SEPARATOR}\n" for command, _ in steps)],
        cwd=tmp_path,
        env=os.environ | {"PATH": os.pathsep.join(map(str, folders))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    *outputs, rest = result.stdout.split(SEPARATOR)
    assert result.returncode == 0, f"{steps[len(outputs)][0]}{rest}"
    for (command, shown), printed in zip(steps, outputs, strict=True):
        assert shown is None or shows(shown, printed), f"{command}{printed}"
