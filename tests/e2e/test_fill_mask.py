"""`fill-mask` gives the likeliest tokens for each mask, with their probabilities."""

import numpy as np
import pytest

from .oracles import EXACT, TINY, OnnxRuntime, load_tokenizer, softmax

BERT = TINY / "bert"
TEXT = "The [MASK] runs past the old mill."


def check_candidates(run_model, folder, text, count, *options):
    tokenizer = load_tokenizer(folder)
    ids = np.array(tokenizer.encode(text).ids)
    logits = OnnxRuntime(folder).first_output(ids)[ids == tokenizer.token_to_id("[MASK]")]
    lines = run_model.json_lines("fill-mask", folder, text, "--json", *EXACT, *options)
    for line, probabilities in zip(lines, softmax(logits), strict=True):
        best = np.argsort(-probabilities)[:count]
        candidates = line["candidates"]
        assert [each["id"] for each in candidates] == best.tolist()
        assert [each["token"] for each in candidates] == [
            tokenizer.decode([i], False) for i in best
        ]
        # An error of 1e-4 of the largest logit moves a probability by up to twice as much.
        tolerance = 2e-4 * np.abs(logits).max()
        scores = [each["score"] for each in candidates]
        np.testing.assert_allclose(scores, probabilities[best], rtol=tolerance)
    return [line["candidates"][0]["token"] for line in lines]


@pytest.mark.parametrize(("count", "options"), [(5, []), (5, ["--no-fusion"]), (2, ["--top-k", 2])])
def test_one_mask(run_model, count, options):
    assert len(check_candidates(run_model, BERT, TEXT, count, *options)) == 1


def test_a_line_for_each_mask(run_model):
    assert len(check_candidates(run_model, BERT, "[MASK] heats the [MASK][MASK]", 5)) == 3


def test_the_table_lists_the_same_tokens(run_model):
    table = run_model("fill-mask", BERT, TEXT, *EXACT).stdout
    for candidate in run_model.json("fill-mask", BERT, TEXT, "--json", *EXACT)["candidates"]:
        assert candidate["token"] in table


def test_a_text_without_a_mask(run_model):
    run_model.refuses("fill-mask", BERT, "The river runs.", naming=["[MASK]"])


@pytest.mark.slow
def test_bert(run_model, exported):
    text = "The capital of France is [MASK]."
    assert check_candidates(run_model, exported("bert-base-uncased"), text, 5) == ["paris"]
