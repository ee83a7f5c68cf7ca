"""What every command shares: its help, the options for running a model, and decimal numbers."""

import json
import os
import pty
import re
import subprocess
import time
from pathlib import Path

import pytest

from .oracles import TINY

ENCODER, DECODER = TINY / "bert-opset11", TINY / "gpt2"
DATA = ENCODER / "test_data_set_0"
TENSORS = [
    f"-i{name}={DATA}/input_{i}.pb"
    for i, name in enumerate(["input_ids", "attention_mask", "token_type_ids"])
]
RUNS = {
    "run": [ENCODER, *TENSORS],
    "embed": [ENCODER, "a"],
    "classify": [TINY / "distilbert", "a"],
    "rerank": [TINY / "bert-reranker", "a", "b"],
    "fill-mask": [TINY / "bert", "a [MASK]"],
    "generate": [DECODER, "a", "--max-tokens", 2],
    "score": [DECODER, "a b"],
    "inspect": [ENCODER],
    "check": [ENCODER],
    "compare": [ENCODER, "a"],
    "bench": [ENCODER, "--length", 4, "--runs", 1],
}
COMMANDS = [*RUNS, "tokenize"]


def test_the_help_lists_every_command(run_model):
    listed = run_model("--help").stdout.partition("SUBCOMMANDS:")[2]
    assert sorted(re.findall(r"^  (\S+)", listed, re.MULTILINE)) == sorted(COMMANDS)
    run_model.refuses(naming=["--help"])


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_documented_and_tested(run_model, command):
    root = Path(__file__).resolve().parents[2]
    docs = "".join(path.read_text() for path in root.glob("docs/*.md"))
    tests = "".join(path.read_text() for path in root.glob("tests/**/*.py"))
    entries = re.findall(
        r"^ {1,12}((?:-[\w-]+(?:\{\w+\})?,? *)+)", run_model(command, "--help").stdout, re.M
    )
    assert len(entries) > 5
    for entry in entries:
        any_name = rf"({'|'.join(re.findall(r'-[\w-]+', entry))})(?![\w-])"
        assert re.search(rf"[` ]{any_name}", docs), entry
        assert re.search(rf'[" ]{any_name}', tests), entry


@pytest.mark.parametrize("command", RUNS)
def test_the_options_for_running_a_model(run_model, monkeypatch, command):
    arguments = [command, *RUNS[command]]
    for options in [
        ["--precision", "exact", "--no-fusion", "--device", "cpu"],
        ["--precision", "high", "--threads", 1, "--file", "model.onnx"],
        ["--precision", "fast", "--threads", 3],
    ]:
        assert run_model(*arguments, *options).stdout
    assert "read " in run_model(*arguments, "--verbose").stderr
    run_model.refuses(*arguments, "--precision", "half", naming=["--precision", "half"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = run_model(*arguments, "--device", "cuda", status=2)
    assert "cuda" in (result.stdout + result.stderr).lower()


def test_numbers_are_decimal(run_model):
    assert len(run_model.json("embed", ENCODER, "a", "--dimensions", "010")["embedding"]) == 10
    sizes = ["--lengths", "010,+09", "--runs", "011", "--json"]
    report = run_model.json("bench", ENCODER, *sizes)
    assert (report["lengths"], report["runs"]) == ([10, 9], 11)

    def tokens(seed, temperature):
        options = ["--seed", seed, "--temperature", temperature, "--max-tokens", "012"]
        return run_model.json("generate", DECODER, "a", "--json", "--ignore-eos", *options)[
            "tokens"
        ]

    assert tokens("010", "010") == tokens(10, "1e1") != tokens(8, 10)
    assert len(tokens(2**64 - 1, ".5")) == 12


@pytest.mark.parametrize("word", ["0x10", "0b11", "1_0", "1'0", "1,5", "", "a", "-1", "nan", "inf"])
def test_other_spellings_of_numbers_are_refused(run_model, word):
    for option in ["--max-tokens", "--temperature"]:
        run_model.refuses(
            "generate", DECODER, "a", f"{option}={word}", naming=[option, f'"{word}"']
        )


@pytest.mark.parametrize("word", ["1.5", "1e2", str(2**64), str(2**32 + 1)])
def test_a_count_is_neither_rounded_nor_wrapped(run_model, word):
    run_model.refuses("embed", ENCODER, "a", "--threads", word, naming=["--threads", word])


def test_bench_runs_for_the_given_time(run_model):
    start = time.monotonic()
    report = run_model.json("bench", ENCODER, "--length", 4, "--seconds", 0.3, "--json")
    assert time.monotonic() - start >= 0.3
    assert (
        report["runs"]
        > run_model.json("bench", ENCODER, "--length", 4, "--seconds", 0, "--json")["runs"]
        == 3
    )


def test_a_terminal_shows_how_many_texts_are_done(run_model):
    screen, terminal = pty.openpty()
    command = [run_model.program, "embed", ENCODER, "--input", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, **pipes, stderr=terminal) as process:
        os.close(terminal)
        for _ in range(2):
            process.stdin.write(b"the mill\n")
            assert json.loads(process.stdout.readline())
            time.sleep(0.4)
    assert b"2 texts" in os.read(screen, 4096)
    os.close(screen)
