"""`score`: PyTorch's log-probabilities, in windows too, and in bounded memory."""

import json
import subprocess

import numpy as np
import pytest

from .oracles import EXACT, TINY, OnnxRuntime, load_tokenizer, softmax, update_json, write_jsonl

GPT2 = TINY / "gpt2"
TEXTS = ["the mill by the river", "", "a", "naïve café, 東京", "it turned all night\nand all day"]
LONG = " ".join(f"the mill turned {count} times" for count in range(12))


def expected_scores(oracle, ids):
    if len(ids) < 2:
        return np.zeros(0)
    return np.log(softmax(oracle.first_output(ids)))[np.arange(len(ids) - 1), ids[1:]]


def assert_scores(line, ids, expected, tolerance=1e-4):
    assert line["tokens"] == ids
    assert line["scored_tokens"] == len(expected)
    assert line["log_probabilities"][:1] == [None][: len(ids)]
    np.testing.assert_allclose(line["log_probabilities"][1:], expected, rtol=0, atol=tolerance)
    assert line["log_probability"] == pytest.approx(expected.sum(), rel=1e-4)
    perplexity = pytest.approx(np.exp(-expected.mean()), rel=1e-4) if len(expected) else None
    assert line["perplexity"] == perplexity


@pytest.mark.parametrize("options", [[], ["--no-fusion"]], ids=["fused", "unfused"])
@pytest.mark.parametrize("name", ["gpt2", "llama", "gpt2-no-past"])
def test_scores_equal_the_graphs(run_model, tmp_path, name, options):
    folder, texts = TINY / name, write_jsonl(tmp_path / "texts.jsonl", TEXTS)
    oracle, tokenizer = OnnxRuntime(folder), load_tokenizer(folder)
    lines = run_model.json_lines("score", folder, *texts, *EXACT, *options)
    for line, text in zip(lines, TEXTS, strict=True):
        ids = tokenizer.encode(text).ids
        assert_scores(line, ids, expected_scores(oracle, ids))


def test_the_total_weighs_each_token_alike(run_model):
    lines = run_model.json_lines("score", GPT2, *TEXTS)
    each = np.concatenate([line["log_probabilities"][1:] for line in lines])
    assert run_model.json("score", GPT2, *TEXTS, "--total") == {
        "scored_tokens": len(each),
        "log_probability": pytest.approx(each.sum()),
        "perplexity": pytest.approx(np.exp(-each.mean())),
    }


def test_a_start_token_lets_the_first_be_scored(run_model, tiny_copy):
    folder = tiny_copy("gpt2")
    update_json(folder / "config.json", bos_token_id=5)
    ids = [5, *load_tokenizer(folder).encode(TEXTS[0]).ids]
    line = run_model.json("score", folder, TEXTS[0], "--add-start-token", *EXACT)
    assert_scores(line, ids, expected_scores(OnnxRuntime(folder), ids))
    update_json(folder / "config.json", bos_token_id=None)
    run_model.refuses("score", folder, TEXTS[0], "--add-start-token", cause=["no start token"])


@pytest.mark.parametrize("options", [[], ["--no-fusion"]], ids=["fused", "unfused"])
@pytest.mark.parametrize("stride", [1, 24, 63])
def test_windows_score_each_token_once(run_model, stride, options):
    oracle, ids = OnnxRuntime(GPT2), load_tokenizer(GPT2).encode(LONG).ids
    assert len(ids) > 128
    expected = {}
    for start in range(0, len(ids), stride):
        for position, score in enumerate(expected_scores(oracle, ids[start:][:64]), start + 1):
            expected.setdefault(position, score)
    line = run_model.json("score", GPT2, LONG, "--stride", stride, *EXACT, *options)
    assert_scores(line, ids, np.array(list(expected.values())))


@pytest.mark.parametrize("options", [[], ["--no-fusion"]], ids=["fused", "unfused"])
def test_a_text_goes_on_over_pieces(run_model, tiny_copy, options):
    folder, text = tiny_copy("llama"), LONG * 2
    update_json(folder / "config.json", max_position_embeddings=1000)
    ids = load_tokenizer(folder).encode(text).ids
    assert len(ids) > 256
    lines = run_model.json_lines("score", folder, "a mill", text, *EXACT, *options)
    assert_scores(lines[1], ids, expected_scores(OnnxRuntime(folder), ids))


def test_a_long_text_is_refused(run_model):
    run_model.refuses("score", GPT2, "a mill", LONG, naming=["text 2", "64", "--stride"])
    run_model.refuses("score", GPT2, LONG, "--stride", 64, cause=["stride below"])


def test_ids_are_kept(run_model):
    stdin = json.dumps({"text": TEXTS[0], "key": "k"}).encode()
    line = run_model.json("score", GPT2, "--input", "-", "--id-field", "key", stdin=stdin)
    assert line["id"] == "k"


@pytest.mark.parametrize("options", [[], ["--no-fusion"]], ids=["fused", "unfused"])
@pytest.mark.parametrize("command", ["generate", "score"])
@pytest.mark.parametrize(("name", "right"), [("bert", "fill-mask"), ("bert-opset11", "embed")])
def test_another_model_gets_its_command(run_model, command, name, right, options):
    run_model.refuses(command, TINY / name, "the mill", *options, naming=[f"use {right}"])


def test_real_scores_equal_pytorch(run_model, exported):
    import torch
    from transformers import AutoModelForCausalLM

    folder, text = exported("gpt2"), LONG * 3
    ids = load_tokenizer(folder).encode(text).ids
    assert len(ids) > 128
    model, given = (
        AutoModelForCausalLM.from_pretrained("openai-community/gpt2"),
        torch.tensor([ids]),
    )
    with torch.no_grad():
        result = model(given, labels=given)
    expected = result.logits[0].log_softmax(1).numpy()[np.arange(len(ids) - 1), ids[1:]]
    line = run_model.json("score", folder, text, *EXACT)
    assert_scores(line, ids, expected, tolerance=1e-3)  # the logits are near -100
    assert line["perplexity"] == pytest.approx(result.loss.exp().item(), rel=1e-4)


@pytest.mark.slow
def test_memory_holds_few_logits(run_model, exported):
    def peak_mib(text):
        command = [run_model.program, "score", exported("gpt2"), "--input", "-"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdin.write(f"{text}\n".encode())
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["scored_tokens"] == len(text.split()) - 1
            with open(f"/proc/{process.pid}/status") as status:
                return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024

    # The cache takes 37 MiB, and 128 rows twice take 49. All the logits would take 196.
    assert peak_mib(" a" * 1024) - peak_mib(" a" * 2) < 120
