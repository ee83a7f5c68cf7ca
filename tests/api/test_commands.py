"""run-model's own work: reading texts, and the reports of `inspect`, `check` and `bench`."""

import gzip
import json
import select
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from tokenizers import Tokenizer

TINY = Path(__file__).resolve().parents[2] / "models/tiny"
ENCODER, GPT2 = TINY / "bert-opset11", TINY / "gpt2"
BYTES = Tokenizer.from_file(str(GPT2 / "tokenizer.json"))


def test_arguments_that_look_like_syntax_stay_text(run_model):
    texts = ["[]", "[[aa]]", "{}", "%%", "++", "\x01", "", "run", "- item", "--", "--a=[b]", "-x"]
    expected = [BYTES.encode(text).ids for text in texts]
    assert run_model.json_lines("tokenize", GPT2, *texts[:9], "--", *texts[9:]) == expected
    for text, ids in zip(texts[:9], expected, strict=False):
        assert run_model.json("tokenize", GPT2, text) == ids


def test_offsets_count_characters(run_model):
    text = "café 東京 🙂 mill"
    expected = [list(span) for span in BYTES.encode(text).offsets]
    assert run_model.json("tokenize", GPT2, text, "--offsets")["offsets"] == expected


@pytest.mark.parametrize(
    ("name", "contents", "advice"),
    [
        ("a.txt", "the mill\n".encode("utf-16"), "iconv -f UTF-16 "),
        ("a.txt", "the mill\n".encode("utf-16-le"), "iconv -f UTF-16LE"),
        ("a.txt", "the mill\n".encode("utf-32"), "iconv -f UTF-32"),
        ("a.txt", b"the mill\rthe river\r", "tr "),
        ("a.CSV", b"id,text\n1,the mill\n", "read_csv"),
        ("a.json", b'["the mill"]\n', "jq"),
        ("a", b"PAR1\x15\x04", "read_parquet"),
        ("a", b"ARROW1\0\0", "read_feather"),
        ("a.jsonl", b'[\n{"text": "iron"}\n]\n', "jq -c"),
        ("a", b"PK\x03\x04\x14\x00", "read_excel"),
        ("a.txt.gz", gzip.compress(b"the mill\n", mtime=0), "gunzip"),
    ],
)
def test_other_formats_are_refused_with_a_conversion(run_model, tmp_path, name, contents, advice):
    (tmp_path / name).write_bytes(contents)
    run_model.refuses("tokenize", GPT2, "--input", tmp_path / name, naming=[name, advice])


def start(run_model, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    return subprocess.Popen([run_model.program, *arguments, "--input", "-"], **pipes)


@pytest.mark.parametrize(
    "arguments", [["tokenize", GPT2], ["embed", ENCODER], ["generate", GPT2, "--json"]]
)
def test_each_line_is_answered_before_the_next_is_complete(run_model, arguments):
    with start(run_model, *arguments) as process:
        for piece in (b"the mill\nthe ri", b"ver\n"):
            process.stdin.write(piece)
            assert select.select([process.stdout], [], [], 60)[0]
            assert json.loads(process.stdout.readline())
        process.stdin.close()
        assert process.stdout.read() == b""
    assert process.returncode == 0


def test_an_interrupted_job_leaves_no_file(run_model, tmp_path):
    with start(run_model, "embed", ENCODER, "-o", tmp_path / "vectors.npy") as process:
        process.stdin.write(b"the mill\n" * 20_000)  # more than a pipe holds, so it has begun
        assert list(tmp_path.iterdir())
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_no_texts_give_an_empty_matrix(run_model, tmp_path):
    run_model("embed", ENCODER, "--input", "-", "--dimensions", 8, "-o", tmp_path / "vectors.npy")
    assert np.load(tmp_path / "vectors.npy").shape == (0, 8)


def test_a_full_standard_output_is_an_error(run_model):
    with open("/dev/full", "wb") as full:
        command = [run_model.program, "tokenize", GPT2, "the mill"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert b"standard output" in result.stderr


def test_inspect_describes_both_plans(run_model):
    report = run_model.json("inspect", TINY / "llama", "--json")
    config = json.loads((TINY / "llama/config.json").read_text())
    for plan, cache in [(report, "none"), (report["text"], "paged")]:
        first, _ = (node["attention"] for node in plan["nodes"] if node["operator"] == "Attention")
        assert first["heads"] == config["num_attention_heads"]
        assert first["kv_heads"] == config["num_key_value_heads"]
        assert (first["mask"].split()[0], first["cache"]) == ("causal", cache)
        ids = {node["id"] for node in plan["nodes"]}
        assert all(set(node["inputs"]) <= ids for node in plan["nodes"])
    assert "cache: paged" in run_model("inspect", TINY / "llama").stdout


def test_a_name_stays_text_in_a_drawing(run_model, tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Exp(x) }'
    )
    model.graph.node[0].name = 'a"]; \\N &lt;\n'
    onnx.save(model, tmp_path / "model.onnx")
    assert r"a\"]; \\N &amp;lt;\\x0a" in run_model("inspect", tmp_path, "--dot").stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda values: np.where(values == values.max(), np.nan, values), "expected nan"),
        (lambda values: values * np.float32(np.inf), "inf"),
        (lambda values: values[..., :1], "expected float32 ["),
        (lambda values: values.astype(np.float64), "expected float64"),
        (None, "no value is recorded"),
    ],
)
def test_check_says_what_differs(run_model, tmp_path, change, cause):
    path = shutil.copytree(TINY / "vit", tmp_path / "vit") / "test_data_set_0/output_0.pb"
    values = onnx.numpy_helper.to_array(onnx.load_tensor(path))
    path.unlink()
    if change:
        onnx.save_tensor(onnx.numpy_helper.from_array(change(values)), path)
    failure, summary = run_model("check", tmp_path, status=1).stdout.splitlines()
    assert "test_data_set_0" in failure
    assert cause in failure
    assert summary == "1 passed, 1 failed"


def test_check_with_nothing_to_compare(run_model, tmp_path):
    run_model.refuses("check", tmp_path, naming=["test_data_set_"])


@pytest.mark.parametrize(
    ("name", "options", "job", "tokens"),
    [
        ("roberta", ["--batch", 3, "--length", 10], "embed", 30),
        ("roberta", ["--lengths", "3,20,7"], "embed", 30),
        ("bert", ["--batch", 2, "--length", 10], "run", 20),
        ("llama", ["--lengths", "5,9", "--new-tokens", 4], "generate", 22),
    ],
)
def test_bench_counts_tokens(run_model, tmp_path, name, options, job, tokens):
    shutil.copy(TINY / name / "model.onnx", tmp_path)  # without its tokenizer
    report = run_model.json("bench", tmp_path, *options, "--runs", 1, "--json")
    assert report["job"] == job
    assert report["tokens_per_second"] * report["median_ms"] == pytest.approx(1e3 * tokens, 0.01)
    if job == "generate":
        decoding_ms = report["median_ms"] - report["prompt_ms"]
        assert report["decode_tokens_per_second"] * decoding_ms == pytest.approx(6e3, 0.01)


@pytest.mark.parametrize(
    ("name", "port", "shape"),
    [
        ("vit", "pixel_values", [2, 3, 12, 12]),
        ("gpt2", "attention_mask", [2, 5]),
        ("megatron", "past_0", [2, 2, 3, 0, 8]),
    ],
)
def test_bench_makes_tensors_that_the_graph_takes(run_model, name, port, shape):
    options = ["--tensors", "--batch", 2, "--length", 5, "--runs", 1, "--json"]
    assert run_model.json("bench", TINY / name, *options)["inputs"][port] == shape


def test_bench_profiles_each_step(run_model, tmp_path):
    options = ["--new-tokens", 3, "--runs", 1, "--profile", "--trace", tmp_path / "trace.json"]
    profile = run_model.json("bench", GPT2, *options, "--json")["profile"]
    assert sum(row["calls"] for row in profile if row["operator"] == "Attention") == 2 * 3
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == sum(row["calls"] for row in profile)
    starts = [event["ts"] for event in events]
    assert starts == sorted(starts)


def test_bench_does_not_time_a_shorter_job_than_asked(run_model):
    run_model.refuses("bench", GPT2, "--length", 60, "--new-tokens", 30, cause=["positions"])
