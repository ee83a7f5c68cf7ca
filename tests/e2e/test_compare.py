"""`compare` reports the errors that the other commands show."""

import numpy as np
import pytest

from .oracles import TINY, update_json

TEXTS = ["The river runs past the old mill.", "", "Bread, salt and a little oil."]
LEVELS = ["exact", "high", "fast"]


def test_cosines_are_those_of_embed(run_model):
    model = TINY / "bert-opset11"
    lines = run_model.json_lines("compare", model, *TEXTS, "--json")
    assert [line["precision"] for line in lines] == LEVELS

    def vectors(level):
        results = run_model.json_lines("embed", model, *TEXTS, "--precision", level)
        rows = np.array([result["embedding"] for result in results])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    for line in lines:
        distances = 1 - (vectors(line["precision"]) * vectors("exact")).sum(1)
        assert line["mean_cosine_distance"] == pytest.approx(distances.mean(), rel=1e-2, abs=1e-9)
        assert line["worst_cosine_distance"] == pytest.approx(distances.max(), rel=1e-2, abs=1e-9)


def test_one_level_alone(run_model):
    arguments = ["compare", TINY / "bert-opset11", *TEXTS, "--json", "--precision", "fast"]
    assert [line["precision"] for line in run_model.json_lines(*arguments)] == ["exact", "fast"]
    assert set(LEVELS) & run_model.json_lines(*arguments, "--layers")[0].keys() == {"exact", "fast"}


@pytest.mark.parametrize("problem", ["single_label", "multi_label"])
def test_divergences_are_those_of_classify(run_model, tiny_copy, problem):
    model = tiny_copy("distilbert")
    update_json(model / "config.json", problem_type=f"{problem}_classification")

    def probabilities(level):
        lines = run_model.json_lines("classify", model, *TEXTS, "--top-k", 99, "--precision", level)
        by_name = (sorted(line["labels"], key=lambda each: each["label"]) for line in lines)
        rows = np.array([[each["score"] for each in labels] for labels in by_name])
        if problem == "multi_label":
            return np.stack([rows.ravel(), 1 - rows.ravel()], 1)
        return rows / rows.sum(1, keepdims=True)

    exact, fast = probabilities("exact"), probabilities("fast")
    divergences = (exact * np.log(exact / fast)).sum(1)
    line = run_model.json_lines("compare", model, *TEXTS, "--json")[-1]
    assert line["mean_kl"] == pytest.approx(divergences.mean(), rel=0.05, abs=1e-12)
    assert line["worst_kl"] == pytest.approx(divergences.max(), rel=0.05, abs=1e-12)


def test_a_token_classifier_is_measured_at_every_token(run_model):
    exact, _, fast = run_model.json_lines("compare", TINY / "bert-entities", *TEXTS, "--json")
    assert exact["mean_kl"] == 0 < fast["mean_kl"] < fast["worst_kl"]


@pytest.mark.parametrize("query", [None, "the mill"])
def test_errors_are_those_of_rerank(run_model, tiny_copy, query):
    model = tiny_copy("bert-reranker")
    update_json(model / "config.json", sbert_ce_default_activation_function="torch.nn.Sigmoid")

    def logits(level):
        options = ["--logits", "--precision", level]
        lines = run_model.json_lines("rerank", model, query or TEXTS[0], *TEXTS, *options)
        return np.array([line["score"] for line in sorted(lines, key=lambda line: line["index"])])

    options = ["--query", query] if query else []
    for line in run_model.json_lines("compare", model, *TEXTS, "--json", *options):
        error = np.linalg.norm(logits(line["precision"]) - logits("exact"))
        expected = error / np.linalg.norm(logits("exact"))
        assert line["relative_l2"] == pytest.approx(expected, rel=0.01, abs=1e-7)
    assert "relative L2" in run_model("compare", model, *TEXTS, *options).stdout


def test_no_text_is_refused(run_model):
    run_model.refuses("compare", TINY / "gpt2", "", cause=["no text"])


def test_a_decoder_is_measured_by_divergence(run_model, exported):
    exact, high, fast = run_model.json_lines("compare", exported("gpt2"), *TEXTS, "--json")
    assert exact["mean_kl"] == 0 < high["mean_kl"] < fast["mean_kl"] < fast["worst_kl"]
