"""The examples, the manual's code, the types and the benchmark of a call's cost."""

import ast
import json
import re
from pathlib import Path

import ingot
import pytest

from tests.e2e.oracles import TINY, load_tokenizer, pooled, unit

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "apps/examples"


def test_the_search_example(python, tmp_path):
    folder, lines = TINY / "bert-opset11", ["iron", "the road", "the miller weighs", "a hammer"]
    (tmp_path / "corpus").write_text("\n".join(lines))
    printed = python(EXAMPLES / "semantic_search.py", folder, tmp_path / "corpus", "the miller")
    *vectors, query = unit(pooled(folder, [*lines, "the miller"]))
    expected = sorted(zip(vectors @ query, lines, strict=True), reverse=True)[:3]
    found = [line.split("\t") for line in printed.stdout.splitlines()]
    assert [(float(cosine), line) for cosine, line in found] == [
        (pytest.approx(cosine, abs=1e-3), line) for cosine, line in expected
    ]


def test_the_streaming_example(python):
    folder = TINY / "gpt2"
    case = json.loads((folder / "greedy.json").read_text())[0]
    printed = python(EXAMPLES / "stream_generation.py", folder, case["prompt"], "--max-tokens", 8)
    assert printed.stdout == load_tokenizer(folder).decode(case["tokens"][:8]) + "\n"


def test_the_stub_names_what_the_extension_has():
    package = Path(ingot.__file__).parent
    assert (package / "py.typed").is_file()
    stub = ast.parse((package / "_core.pyi").read_text())

    def public(names):
        return {name for name in names if not name.startswith("_")}

    declared = {
        each.name: public(method.name for method in each.body)
        for each in stub.body
        if isinstance(each, ast.ClassDef)
    }
    classes = {name: each for name, each in vars(ingot._core).items() if isinstance(each, type)}
    assert declared == {name: public(vars(each)) for name, each in classes.items()}


@pytest.fixture
def manual(tmp_path):
    """The Python blocks of the module's page, as one script."""
    page = (ROOT / "docs/python.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    return tmp_path / "manual.py"


@pytest.mark.slow
def test_the_manual_runs(python, exported, manual):
    for name in set(re.findall(r"models/exported/([\w.-]*\w)", manual.read_text())):
        exported(name)
    assert "paris" in python(manual, cwd=ROOT).stdout


@pytest.mark.slow
def test_a_type_checker_accepts_the_manual_and_finds_mistakes(python, manual):
    mistakes = ["ingot.Embedder('a', pooling='sum')", "ingot.Generator('a').generate('b') + 1"]
    manual.write_text(manual.read_text() + "\n".join(mistakes))
    lines = len(manual.read_text().splitlines())
    printed = python("-m", "mypy", "--strict", manual.name, cwd=manual.parent, status=1).stdout
    assert re.findall(r":(\d+): error", printed) == [str(lines - 1), str(lines)], printed


@pytest.mark.slow
def test_the_benchmark_of_a_calls_cost_runs(python, exported, build_dir):
    options = ["--model", exported("all-MiniLM-L6-v2"), "--count", 8, "--rounds", 1]
    printed = python(ROOT / "apps/benchmarks/call_cost.py", "--build-dir", build_dir, *options)
    assert printed.stdout.count("%") == 8
