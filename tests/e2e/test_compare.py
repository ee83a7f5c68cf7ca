"""`compare` reports the errors that the other commands show."""

import numpy as np
import pytest

from .oracles import TINY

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


def test_no_text_is_refused(run_model):
    run_model.refuses("compare", TINY / "gpt2", "", cause=["no text"])


def test_a_decoder_is_measured_by_divergence(run_model, exported):
    exact, high, fast = run_model.json_lines("compare", exported("gpt2"), *TEXTS, "--json")
    assert exact["mean_kl"] == 0 < high["mean_kl"] < fast["mean_kl"] < fast["worst_kl"]
