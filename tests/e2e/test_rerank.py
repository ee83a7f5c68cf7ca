"""`rerank` gives CrossEncoder's scores, best first."""

import json
import random

import numpy as np
import pytest
import torch
from recipes import architectures
from sentence_transformers import CrossEncoder

from .libraries import LONG, TEXTS, assert_within, save_pretrained
from .oracles import TINY, update_json

RERANKER = TINY / "bert-reranker"
QUERY = "Where does the river run?"


@pytest.fixture
def folder(tmp_path):
    return save_pretrained(tmp_path / "model", "bert-reranker", architectures.BERT_RERANKER)


def predict(reference, query, texts, **options):
    return reference.predict([(query, text) for text in texts], **options)


@pytest.mark.parametrize("query", [QUERY, "", LONG], ids=["short", "empty", "long"])
def test_the_default_activation_is_a_sigmoid(jobs, folder, query):
    expected = predict(CrossEncoder(str(folder)), query, TEXTS)
    assert_within(jobs.rerank(folder, query, TEXTS), expected)


@pytest.mark.parametrize(
    "changes",
    [
        {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"},
        {"sentence_transformers": {"activation_fn": "torch.nn.modules.activation.Tanh"}},
    ],
)
def test_the_configuration_names_the_activation(jobs, folder, changes):
    update_json(folder / "config.json", **changes)
    expected = predict(CrossEncoder(str(folder)), QUERY, TEXTS)
    assert_within(jobs.rerank(folder, QUERY, TEXTS), expected)


def test_the_files_that_the_library_saves(jobs, folder):
    options = {"prompts": {"ask": "the smith: ", "find": "a "}, "default_prompt_name": "ask"}
    saved = CrossEncoder(str(folder), max_length=30, activation_fn=torch.nn.Tanh(), **options)
    saved.save(str(folder), create_model_card=False)
    reference = CrossEncoder(str(folder))
    assert_within(jobs.rerank(folder, QUERY, TEXTS), predict(reference, QUERY, TEXTS))
    assert_within(
        jobs.rerank(folder, QUERY, TEXTS, "--prompt-name", "find", "--logits"),
        predict(reference, QUERY, TEXTS, prompt_name="find", activation_fn=torch.nn.Identity()),
    )


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("limit", [12, 17])
def test_pairs_of_any_lengths_are_cut_alike(jobs, folder, limit, side):
    update_json(folder / "tokenizer_config.json", truncation_side=side)
    rng, reference = random.Random(limit), CrossEncoder(str(folder), max_length=limit)
    texts = [" ".join(rng.choices("abcdefgh", k=length)) for length in range(24)]
    for query in texts[2::4]:
        scores = jobs.rerank(folder, query, texts, "--max-length", limit)
        assert_within(scores, predict(reference, query, texts))


def test_top_k_and_ids_over_many_batches(run_model, tmp_path):
    rng, file = random.Random(0), tmp_path / "texts.jsonl"
    texts = [" ".join(rng.choices(LONG.split(), k=2)) for _ in range(700)]
    file.write_text(
        "".join(json.dumps({"id": f"d{i}", "text": t}) + "\n" for i, t in enumerate(texts))
    )
    arguments = ["rerank", RERANKER, QUERY, "--input", file, "--id-field", "id"]
    lines = run_model.json_lines(*arguments)
    assert sorted(line["index"] for line in lines) == list(range(700))
    assert all(line["id"] == f"d{line['index']}" for line in lines)
    assert lines == sorted(lines, key=lambda line: (-line["score"], line["index"]))
    assert len(np.unique([line["score"] for line in lines])) < 700  # so there were ties
    assert run_model.json_lines(*arguments, "--top-k", 9, "--batch-size", 1) == lines[:9]


def test_cut_pairs_are_reported(run_model):
    assert "cut 1 of 2 pairs" in run_model("rerank", RERANKER, QUERY, LONG, "iron").stderr


def test_no_texts_give_no_lines(run_model):
    assert run_model("rerank", RERANKER, QUERY, "--input", "-").stdout == ""


def test_bad_input(run_model, tiny_copy):
    run_model.refuses("rerank", RERANKER, b"\xff", "a", cause=["query", "UTF-8"])
    run_model.refuses("rerank", RERANKER, QUERY, cause=["no texts"])
    folder = tiny_copy("bert-reranker")
    update_json(folder / "config.json", sentence_transformers={"activation_fn": "mine.Squash"})
    run_model.refuses("rerank", folder, QUERY, "a", naming=["mine.Squash"])
