"""`classify` gives the labels and the entities of transformers' pipelines."""

import json
import random

import pytest
from recipes import architectures
from transformers import pipeline

from .libraries import LONG, TEXTS, assert_entities_agree, assert_same_labels, save_pretrained
from .oracles import TINY, update_json


def all_labels(folder, **options):
    reference = pipeline("text-classification", str(folder))
    return reference(TEXTS, top_k=None, truncation=True, **options)


@pytest.mark.parametrize("problem", [None, "multi_label_classification", "regression"])
def test_each_type_of_problem(jobs, tmp_path, problem):
    folder = save_pretrained(tmp_path / "model", "distilbert", architectures.DISTILBERT)
    update_json(folder / "config.json", problem_type=problem)
    expected = all_labels(folder)
    lines = jobs.classify(folder, TEXTS)
    assert_same_labels(lines, [labels[0] for labels in expected])
    for line, labels in zip(lines, expected, strict=True):
        assert_same_labels(line.get("labels", []), labels if problem else [])
    lines = jobs.classify(folder, TEXTS, "--top-k", 2, "--max-length", 9, "--batch-size", 2)
    for line, labels in zip(lines, all_labels(folder, max_length=9), strict=True):
        assert_same_labels(line["labels"], labels[:2])


@pytest.mark.parametrize("problem", [None, "regression"])
def test_one_output(jobs, tmp_path, problem):
    folder = save_pretrained(tmp_path / "model", "bert-reranker", architectures.BERT_RERANKER)
    update_json(folder / "config.json", problem_type=problem)
    assert_same_labels(jobs.classify(folder, TEXTS), [labels[0] for labels in all_labels(folder)])


@pytest.mark.parametrize(
    "labels",
    [
        "O B-PER I-PER B-LOC I-LOC",
        "I-LOC B-LOC O I-PER B-PER",
        "NOUN VERB O B-NOUN I-VERB",
        "S-PER E-PER B-O I-PER B-PER-X",
    ],
)
def test_entities(jobs, tmp_path, labels):
    folder = save_pretrained(tmp_path / "model", "bert-entities", architectures.BERT_ENTITIES)
    update_json(folder / "config.json", id2label=dict(enumerate(labels.split())), label2id=None)
    rng, words = random.Random(labels), " ".join(TEXTS[:7]).split()
    texts = TEXTS + [" ".join(rng.choices(words, k=rng.randint(1, 20))) for _ in range(20)]
    assert assert_entities_agree(jobs, folder, folder, texts) > 50


@pytest.mark.parametrize("name", ["distilbert", "bert-entities"])
def test_ids_are_kept_and_cut_texts_reported(run_model, name):
    records = [{"key": 7, "text": LONG}, {"key": "b", "text": ""}]
    stdin = "".join(json.dumps(record) + "\n" for record in records).encode()
    result = run_model("classify", TINY / name, "--input", "-", "--id-field", "key", stdin=stdin)
    assert [json.loads(line)["id"] for line in result.stdout.splitlines()] == [7, "b"]
    assert "cut 1 of 2 texts" in result.stderr


def test_labels_come_from_the_configuration(run_model, tiny_copy):
    config = tiny_copy("distilbert") / "config.json"
    update_json(config, id2label=None)
    assert run_model.json("classify", config.parent, "a")["label"].startswith("LABEL_")
    update_json(config, id2label={0: "no", 1: "yes"})
    run_model.refuses("classify", config.parent, "a", cause=["2 labels", "scores 3"])
    update_json(config, id2label={1: "a", 2: "b", 3: "c"})
    run_model.refuses("classify", config.parent, "a", cause=["no label for 0"])
    config.unlink()
    run_model.refuses("classify", config.parent, "a", naming=["config.json"])


@pytest.mark.parametrize("name", ["distilbert", "bert-reranker"])
def test_the_last_layer_computes_only_the_row_that_the_head_reads(run_model, jobs, name):
    nodes = run_model.json("inspect", TINY / name, "--json")["text"]["nodes"]
    last = max(i for i, node in enumerate(nodes) if node["operator"] == "Attention")
    products = [node for node in nodes[last:] if node["operator"] == "MatMul"]
    assert len(products) == 5
    assert not any("tokens" in node["shape"] for node in products)
    unfused = jobs.classify(TINY / name, TEXTS, "--no-fusion")
    assert_same_labels(jobs.classify(TINY / name, TEXTS), unfused)
