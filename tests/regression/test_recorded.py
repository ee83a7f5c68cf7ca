"""Ingot still gives the results that were recorded from PyTorch."""

import json

import pytest

from .record_all import REAL_FILES, RECORDED, TINY, TINY_FILES, record_file

QUICK = ["all-MiniLM-L6-v2.jsonl", "gpt2.jsonl"]


def passes(run_model, model, file, *options):
    count = 1 if file.suffix == ".npz" else file.read_bytes().count(b"\n")
    result = run_model("check", model, "--expect", file, *options)
    assert (result.stdout, result.stderr) == (f"{count} passed, 0 failed\n", "")


@pytest.mark.parametrize("options", [[], ["--no-fusion"], ["--precision", "high"]], ids=str)
@pytest.mark.parametrize("name", TINY_FILES)
def test_a_tiny_model(run_model, name, options):
    passes(run_model, TINY / (RECORDED / name).stem, RECORDED / name, *options)


@pytest.mark.parametrize(
    ("name", "export"),
    [
        ("llama.jsonl", "llama-dynamo18"),
        ("llama.jsonl", "llama-dynamo23"),
        ("bert-opset11.npz", "bert-dynamo23"),
        ("bert-opset11.npz", "bert-optimised"),
    ],
)
def test_another_export_of_the_same_weights(run_model, name, export):
    passes(run_model, TINY / export, RECORDED / name)


@pytest.mark.parametrize(
    "name",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in REAL_FILES],
)
def test_a_real_model(run_model, exported, name, tmp_path):
    file = RECORDED / name
    for level in ["exact", "high"]:
        passes(run_model, exported(file.stem), file, "--precision", level)
    # `fast` promises probabilities, so it may turn a near tie: between greedy tokens, or for an
    # entity whose label has no majority.
    if name == "gpt2.jsonl":
        return
    clear = tmp_path / name
    with file.open("rb") as lines, clear.open("wb") as kept:
        for line in lines:
            if all(entity["score"] > 0.5 for entity in json.loads(line).get("entities", [])):
                kept.write(line)
    passes(run_model, exported(file.stem), clear, "--precision", "fast")


def test_the_script_does_not_read_a_table_as_lines(tmp_path):
    import record

    table, output = tmp_path / "texts.CSV", tmp_path / "expected.jsonl"
    table.write_text("id,text\n1,the mill\n")
    with pytest.raises(SystemExit, match="to_json"):
        record.main([str(tmp_path), "--input", str(table), "--job", "embed", "-o", str(output)])


@pytest.mark.slow
@pytest.mark.parametrize("name", TINY_FILES | REAL_FILES)
def test_the_script_records_what_the_gate_passes(run_model, exported, tmp_path, name):
    file = tmp_path / name
    record_file(file)
    passes(run_model, TINY / file.stem if name in TINY_FILES else exported(file.stem), file)
