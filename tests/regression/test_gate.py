"""`check --expect` fails on each kind of change and points to it, and `--record` round-trips."""

import json
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from .record_all import RECORDED, TINY

ENCODER, CLASSIFIER, DECODER = TINY / "bert-opset11", TINY / "distilbert", TINY / "llama"
VECTORS, LABELS = RECORDED / "bert-opset11.jsonl", RECORDED / "distilbert.jsonl"
TOKENS, TENSORS = RECORDED / "llama.jsonl", RECORDED / "bert-opset11.npz"
ENTITIES, RANKS = RECORDED / "bert-entities.jsonl", RECORDED / "bert-reranker.jsonl"
OUTPUT = "last_hidden_state"


def read(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


@pytest.fixture
def write(tmp_path):
    def write(cases):
        if isinstance(cases, dict):
            np.savez(tmp_path / "cases.npz", **cases)
            return tmp_path / "cases.npz"
        (tmp_path / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
        return tmp_path / "cases.jsonl"

    return write


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "node",
    [
        "/encoder/layer.0/attention/self/key/MatMul",
        "/encoder/layer.1/intermediate/dense/Add",
        "/encoder/layer.1/attention/output/LayerNorm/Mul",
    ],
)
def test_one_changed_weight_is_traced_to_its_node(run_model, changeable, failures, write, node):
    changed = changeable(ENCODER.name).change_weight(node)
    (line,) = failures(changed, TENSORS)
    assert re.search(rf'output "{OUTPUT}": .* worst at \[\d+, \d+, \d+\]: .* error', line)
    assert 'output "embedding"' in failures(changed, VECTORS)[0]

    inputs = write({name: each for name, each in np.load(TENSORS).items() if name != OUTPUT})
    recorded = inputs.with_name("recorded.npz")
    run_model("check", ENCODER, "--record", recorded, "-i", inputs, "--dump", "*")
    assert run_model("check", ENCODER, "--expect", recorded).stdout == "1 passed, 0 failed\n"
    assert f'first at node "{node}"' in failures(changed, recorded)[1]
    for given in (["-i", inputs], ["the old mill"]):
        layers = run_model("compare", changed, *given, "--layers", "--against", ENCODER, status=1)
        assert f'first differs at node "{node}"' in layers.stdout


def test_only_exact_holds_inner_tensors_to_a_limit(run_model, failures, write):
    tensors = dict(np.load(TENSORS))
    inner = {"/embeddings/Add_output_0": np.zeros_like(tensors[OUTPUT])}
    (line,) = failures(ENCODER, write(tensors | inner))
    assert 'first at node "/embeddings/Add"' in line
    run_model("check", ENCODER, "--expect", write(tensors | inner), "--precision", "high")
    wrong = {OUTPUT: 2 * tensors[OUTPUT]}
    assert line[:40] in failures(ENCODER, write(tensors | inner | wrong), "--precision", "high")[1]


def test_one_changed_token_of_the_vocabulary(changeable, failures):
    folder = changeable(ENCODER.name).folder
    model = json.loads((folder / "tokenizer.json").read_text())["model"]
    words = model["vocab"]
    old = words["mill"]
    words["mill"], words["iron"] = words["iron"], old
    update_json(folder / "tokenizer.json", model=model)
    at = read(VECTORS)[0]["ids"].index(old)
    ids, vector, *_ = failures(folder, VECTORS)
    assert (
        ids == f':1: output "ids": first differs at [{at}]: expected {old}, found {words["mill"]}'
    )
    assert vector.startswith(':1: output "embedding"')


def test_one_changed_token_of_a_continuation(failures, write):
    cases = read(TOKENS)
    right = cases[1]["tokens"][5]
    cases[1]["tokens"][5] = 7
    cases[1]["id"] = "second"
    (line,) = failures(DECODER, write(cases))
    place = f':2 (id "second"): output "tokens": first differs at [5]: expected 7, found {right}; '
    assert line.startswith(place)
    assert float(re.search(r"logit is (\S+) below", line)[1]) > 0


def test_a_changed_end_token(run_model, changeable, failures, write):
    case = read(TOKENS)[0]
    folder = changeable(DECODER.name).folder
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": case["tokens"][0]}))
    assert "found the end" in failures(folder, write([case]))[0]
    ended = case | {"tokens": case["tokens"][:1], "ended": True}
    assert "no longer an end token" in failures(DECODER, write([ended]))[0]
    del case["ended"]
    run_model("check", folder, "--expect", write([case, ended]))


@pytest.mark.parametrize("level", ["exact", "high", "fast"])
def test_a_changed_pooling_is_named(changeable, failures, level):
    folder = changeable(ENCODER.name).folder
    changes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    update_json(folder / "1_Pooling/config.json", **changes)
    lines = failures(folder, VECTORS, "--precision", level)
    assert len(lines) == len(read(VECTORS))
    assert lines[0].endswith("it would pass with --pooling mean")


def test_a_cosine_does_not_hide_a_changed_length(failures):
    line = failures(ENCODER, VECTORS, "--precision", "high", "--no-normalize")[0]
    assert "cosine 1.000000" in line
    assert line.endswith("it would pass with --normalize")


def turned(case, distance):
    """The case, with its unit vector at this cosine distance from where it was."""
    vector = np.array(case["embedding"])
    across = np.random.default_rng(0).standard_normal(len(vector))
    across -= vector * (across @ vector)
    angle = np.arccos(1 - distance)
    moved = np.cos(angle) * vector + np.sin(angle) * across / np.linalg.norm(across)
    return case | {"embedding": moved.tolist()}


def test_each_level_allows_its_own_promise_and_no_more(run_model, failures, write):
    case = read(VECTORS)[0]
    file = write([turned(case, 5e-5)])
    failures(ENCODER, file)
    run_model("check", ENCODER, "--expect", file, "--precision", "high")
    (line,) = failures(ENCODER, write([turned(case, 5e-5)] * 10), "--precision", "high")
    assert "the mean cosine distance of 10 cases" in line
    file = write([turned(case, 2e-4)])
    failures(ENCODER, file, "--precision", "high")
    run_model("check", ENCODER, "--expect", file, "--precision", "fast")
    failures(ENCODER, write([turned(case, 1e-2)]), "--precision", "fast")


def test_given_tolerances_replace_the_promise(run_model, failures, write):
    case = read(VECTORS)[0]
    case["embedding"][9] += 0.003
    file = write([case])
    assert "1 of 32 values differ; worst at [9]" in failures(ENCODER, file)[0]
    run_model("check", ENCODER, "--expect", file, "--atol", 0.004)
    failures(ENCODER, file, "--rtol", 0, "--atol", 0.002, "--precision", "high")


def test_a_probability_is_held_to_the_levels_divergence(run_model, failures, write):
    case = min(read(LABELS), key=lambda case: abs(case["score"] - 0.5))
    del case["scores"]

    def moved(divergence):
        p = case["score"]
        return case | {"score": p + (2 * divergence * p * (1 - p)) ** 0.5}

    failures(CLASSIFIER, write([moved(1e-6)]))
    run_model("check", CLASSIFIER, "--expect", write([moved(1e-3)]), "--precision", "high")
    failures(CLASSIFIER, write([moved(4e-3)]), "--precision", "high")
    (line,) = failures(CLASSIFIER, write([moved(1e-3)] * 10), "--precision", "high")
    assert "the mean KL divergence of 10 cases" in line


@pytest.mark.parametrize(
    ("model", "result", "cause"),
    [
        (ENCODER, {"embedding": [None] * 32}, "expected nan"),
        (ENCODER, {"embedding": [0.5] * 31}, "expected float32 [31], found float32 [32]"),
        (ENCODER, {"embedding": []}, "expected float32 [0]"),
        (ENCODER, {"ids": [2]}, "at [1]: expected the end"),
        (CLASSIFIER, {"label": "other"}, 'output "label": expected "other", found "'),
        (CLASSIFIER, {"score": None}, "expected nan"),
        (CLASSIFIER, {"scores": {"other": 0.5}}, 'no label "other"'),
        (CLASSIFIER, {"scores": {"neutral": 2, "positive": 9}}, 'worst at "positive"'),
        (CLASSIFIER, {"entities": []}, 'output "entities": the model gives none'),
        (DECODER, {"tokens": [300]}, "the model has no token 300"),
    ],
)
@pytest.mark.parametrize("level", ["exact", "fast"])
def test_a_wrong_result_of_a_text(failures, write, model, result, cause, level):
    (line,) = failures(model, write([{"text": "the mill"} | result]), "--precision", level)
    assert cause in line


def test_wrong_entities_and_rerank_scores(failures, write):
    cases = [read(ENTITIES)[2] for _ in range(3)]
    cases[0]["entities"][1]["end"] += 1
    cases[1]["entities"].pop()
    cases[2]["entities"][0]["score"] -= 0.001
    span, extra, score = failures(TINY / ENTITIES.stem, write(cases))
    assert "first differs at [1]" in span
    assert "expected no more" in extra
    assert "the score at [0]" in score
    cases = read(RANKS)
    cases[3]["score"] += 0.01
    (line,) = failures(TINY / RANKS.stem, write(cases))
    assert line.startswith(':4: output "score"')


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda output: {OUTPUT: np.where(output == output.max(), np.nan, output)}, "expected nan"),
        (lambda output: {OUTPUT: output[:1]}, "expected float32 [1, "),
        (lambda output: {}, "no value is recorded"),
        (lambda output: {OUTPUT: output, "pooled": output}, '"pooled" is recorded, but'),
    ],
)
def test_a_wrong_tensor(failures, write, change, cause):
    tensors = dict(np.load(TENSORS))
    changed = change(tensors.pop(OUTPUT))
    (line,) = failures(ENCODER, write(tensors | changed))
    assert cause in line


def test_nan_neither_passes_nor_is_recorded(run_model, changeable, failures, write, tmp_path):
    broken = changeable(ENCODER.name).change_weight("/encoder/layer.1/output/dense/Add", np.nan)
    assert "found nan" in failures(broken, VECTORS, "--precision", "high")[0].replace("-nan", "nan")
    tensors = dict(np.load(TENSORS))
    output = tensors.pop(OUTPUT)
    failures(broken, write(tensors | {OUTPUT: np.full_like(output, np.nan)}))
    for name, given in [("new.npz", ["-i", write(tensors)]), ("new.jsonl", ["the mill"])]:
        run_model.refuses("check", broken, "--record", tmp_path / name, *given, cause=["nan"])
        assert not (tmp_path / name).exists()


def test_nan_gives_no_label(run_model, changeable, failures, write):
    broken = changeable(CLASSIFIER.name).change_weight("/pre_classifier/Gemm", np.nan)
    labels = json.loads((broken / "config.json").read_text())["id2label"].values()
    lines = failures(broken, write([{"text": "the mill", "label": label} for label in labels]))
    assert ["found scores of nan" in line for line in lines] == [True] * len(labels)
    run_model.refuses("classify", broken, "the mill", naming=["text 1", "not numbers"])


def test_the_gap_after_an_empty_prompt_counts_the_start_token(failures, write):
    prompts = ["", "<|endoftext|>"]
    lines = failures(TINY / "gpt2", write([{"text": text, "tokens": [7]} for text in prompts]))
    assert "below the best" in lines[0]
    assert lines[0].removeprefix(":1") == lines[1].removeprefix(":2")


@pytest.mark.parametrize("nothing", [[], {}])
def test_no_cases_fail(failures, write, nothing):
    assert "holds no" in failures(ENCODER, write(nothing))[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "a"', "invalid JSON"),
        ("[1]", "a JSON object"),
        ('{"ids": [1]}', 'no field "text"'),
        ('{"text": "a", "embeding": [1]}', "no result is recorded"),
        ('{"text": "a", "embedding": ["1"]}', '"embedding": expected a number'),
        ('{"text": "a", "ids": [-1]}', "whole number"),
        ('{"text": "a", "tokens": []}', "at least one"),
        ('{"text": "a", "query": "b", "ids": [1]}', 'needs a "score"'),
        ('{"text": "a", "entities": [{"label": "X"}]}', 'no field "start"'),
    ],
)
def test_a_bad_line_is_named(run_model, tmp_path, line, cause):
    file = tmp_path / "cases.jsonl"
    file.write_text(f'\ufeff{{"text": "", "ids": [2, 3]}}\r\n\n{line}\n')
    run_model.refuses("check", ENCODER, "--expect", file, naming=["line 3", cause])


def test_a_field_that_is_not_checked_is_reported(run_model, write):
    file = write([{"text": "", "ids": [2, 3], "lable": "x"}])
    assert "not checked: lable" in run_model("check", ENCODER, "--expect", file).stderr


@pytest.mark.parametrize(
    "options",
    [
        ["--expect", "a.txt"],
        ["--expect", VECTORS, "a text"],
        ["--expect", TENSORS, "--dump", "*"],
        ["--expect", VECTORS, "--record", "a.npz"],
        ["--record", "a.jsonl", "a text", "--atol", 1],
        ["--record", "a.jsonl", "a text", "--job", "rerank"],
        ["--record", "a.jsonl", "--input", "-"],
    ],
)
def test_options_that_would_do_nothing_are_refused(run_model, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    run_model.refuses("check", ENCODER, *options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file", [VECTORS, LABELS, TOKENS, ENTITIES, RANKS])
def test_recording_gives_the_scripts_format(run_model, tmp_path, write, file):
    cases = [{"id": number} | case for number, case in enumerate(read(file))]
    options = ["--input", write(cases), "--id-field", "id", "--record", tmp_path / "own.jsonl"]
    job = {TOKENS: ["--max-tokens", 12], RANKS: ["--query", cases[0].get("query")]}.get(file, [])
    run_model("check", TINY / file.stem, *options, *job)
    for own, case in zip(read(tmp_path / "own.jsonl"), cases, strict=True):
        assert own.keys() == case.keys()
        for ours, theirs in zip(own.pop("entities", []), case.pop("entities", []), strict=True):
            assert ours == pytest.approx(theirs, abs=1e-4)
        for key, value in case.items():
            assert own[key] == pytest.approx(value, abs=1e-4)
    run_model("check", TINY / file.stem, "--expect", tmp_path / "own.jsonl", "--atol", 1e-6)


@pytest.mark.parametrize("file", [VECTORS, TENSORS])
def test_a_file_is_renewed_in_place(run_model, changeable, failures, tmp_path, file):
    changed = changeable(ENCODER.name).change_weight("/encoder/layer.0/output/dense/Add")
    own = tmp_path / file.name
    own.write_bytes(file.read_bytes())
    failures(changed, own, "--record", own)
    run_model("check", changed, "--expect", own)
    failures(ENCODER, own)


def test_bfloat16_and_an_output_that_is_an_input_round_trip(run_model, tmp_path, write):
    graph = """<ir_version: 9, opset_import: ["": 18]> g (float[3] x) => (bfloat16[3] y, float[3] x)
    { half = Cast<to = 16>(x)  y = Neg(half) }"""
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "model.onnx")
    inputs, own = write({"x": np.float32([1, 0.1, -3])}), tmp_path / "own.npz"
    run_model("check", tmp_path, "-i", inputs, "--record", own, "--dump", "half")
    assert np.load(own)["half"].tolist() == [1, 0.10009765625, -3]
    run_model("check", tmp_path, "--expect", own, "--rtol", 0, "--atol", 0)


def test_junit_holds_every_case_and_keeps_text_as_text(run_model, tmp_path, write):
    name = '<a href="x">&amp; ]]> \uffff é'
    file = write([{"text": "", "ids": [2, 3]}, {"id": name, "text": "", "ids": [2, 4]}])
    missing, report = tmp_path / "no\x01ne\udcff.npz", tmp_path / "report.xml"
    files = ["--expect", file, "--expect", bytes(missing), "--expect", TENSORS]
    command = [run_model.program, "check", ENCODER, *files, "--junit", report]
    result = subprocess.run(command, capture_output=True)
    assert result.returncode == 2
    assert result.stdout.endswith(b"2 passed, 2 failed\n")
    (suite,) = ElementTree.parse(report).getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"], []]
    shown = json.dumps(name.replace("\uffff", "\ufffd"), ensure_ascii=False)
    assert suite[1].get("name") == f"{file}:2 (id {shown})"
    assert "expected 4, found 3" in suite[1][0].get("message")


def test_junit_replaces_an_old_report_when_the_model_cannot_load(run_model, tmp_path):
    report = tmp_path / "report.xml"
    run_model("check", ENCODER, "--junit", report)
    assert ElementTree.parse(report).getroot().get("tests") == "2"
    run_model.refuses("check", tmp_path / "none.onnx", "--expect", VECTORS, "--junit", report)
    assert ElementTree.parse(report).getroot().get("errors") == "1"


def test_junit_never_overwrites_the_recording(run_model, tmp_path):
    recording = tmp_path / "recording.jsonl"
    recording.write_text("{}\n")
    run_model.refuses(
        "check", ENCODER, "--expect", recording, "--junit", recording, naming=["overwrite"]
    )
    assert recording.read_text() == "{}\n"
