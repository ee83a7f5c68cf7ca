"""`embed`: pooling, limits, precision levels, and independence from the batch."""

import json

import numpy as np
import pytest

from .oracles import EXACT, POOLINGS, TINY, assert_close, pooled, unit, update_json, write_jsonl

ENCODER = TINY / "bert-opset11"
TEXTS = [
    "The river runs past the mill, and the road runs north to the bridge.",
    "Iron",
    "",
    "Où est le café? 東京",
    "The cat sleeps on the warm stones.",
    "Iron",
]
LONG = "the miller weighs the grain each morning " * 30


def embed(run_model, folder, *arguments):
    lines = run_model.json_lines("embed", folder, *arguments)
    return np.array([line["embedding"] for line in lines], np.float32)


@pytest.fixture
def texts(tmp_path):
    return write_jsonl(tmp_path / "texts.jsonl", TEXTS)


@pytest.mark.parametrize("options", [[], ["--no-fusion"], ["--batch-size", 2], ["--threads", 1]])
def test_the_folder_says_how_to_pool(run_model, texts, options):
    assert_close(embed(run_model, ENCODER, *texts, *EXACT, *options), unit(pooled(ENCODER, TEXTS)))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_each_pooling(run_model, texts, pooling):
    vectors = embed(run_model, ENCODER, *texts, *EXACT, "--pooling", pooling, "--no-normalize")
    assert_close(vectors, pooled(ENCODER, TEXTS, pooling))


@pytest.mark.parametrize(
    "name",
    ["roberta", "mpnet", "t5-encoder", "bert-dynamo18", "bert-dynamo23", "bert-optimised"],
)
def test_a_batch_gives_each_text_its_result_alone(run_model, texts, name):
    vectors = embed(run_model, TINY / name, *texts, *EXACT, "--pooling", "mean")
    assert_close(vectors, unit(pooled(TINY / name, TEXTS)))


@pytest.mark.parametrize("name", ["bert-quantised", "bert-optimised-quantised"])
def test_a_quantised_file_does_not_share_its_scale_over_a_batch(run_model, texts, name):
    arguments = [*texts, *EXACT, "--pooling", "mean"]
    alone = embed(run_model, TINY / name, *arguments, "--batch-size", 1)
    assert_close(embed(run_model, TINY / name, *arguments), alone)


def test_the_folder_asks_for_the_first_token(run_model, texts, tiny_copy):
    folder = tiny_copy("bert-opset11")
    modes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    update_json(folder / "1_Pooling/config.json", **modes)
    assert_close(embed(run_model, folder, *texts, *EXACT), unit(pooled(folder, TEXTS, "cls")))


def test_pooling_is_never_guessed(run_model):
    run_model.refuses("embed", TINY / "roberta", "a text", naming=["--pooling"])


def test_an_unknown_module_after_pooling_is_refused(run_model, tiny_copy):
    folder = tiny_copy("bert-opset11")
    modules = json.loads((folder / "modules.json").read_text())
    modules.append({"idx": 3, "name": "3", "path": "3_Whitening", "type": "example.Whitening"})
    (folder / "modules.json").write_text(json.dumps(modules))
    run_model.refuses("embed", folder, "a text", naming=["Whitening"])


@pytest.mark.parametrize(("options", "limit"), [([], 48), (["--max-length", 9], 9)])
def test_truncation_keeps_the_special_tokens(run_model, options, limit):
    vectors = embed(run_model, ENCODER, LONG, *EXACT, *options)
    assert_close(vectors, unit(pooled(ENCODER, [LONG], max_length=limit)))


def test_dimensions_are_cut_before_normalising(run_model, texts):
    vectors = embed(run_model, ENCODER, *texts, *EXACT, "--dimensions", 8)
    assert_close(vectors, unit(pooled(ENCODER, TEXTS)[:, :8]))


def test_prompts(run_model, tiny_copy):
    folder = tiny_copy("bert-opset11")
    settings = {"prompts": {"query": "ask: "}, "default_prompt_name": None}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(settings))
    expected = unit(pooled(folder, ["ask: the mill"]))
    for option in (["--prompt", "ask: "], ["--prompt-name", "query"]):
        assert_close(embed(run_model, folder, "the mill", *EXACT, *option), expected)


def test_npy_output(run_model, texts, tmp_path):
    result = run_model("embed", ENCODER, *texts, *EXACT, "-o", tmp_path / "vectors.npy")
    vectors = np.load(tmp_path / "vectors.npy")
    assert result.stdout == ""
    assert vectors.dtype == np.float32
    assert_close(vectors, unit(pooled(ENCODER, TEXTS)))


def test_many_texts_keep_their_order(run_model, tmp_path):
    rng = np.random.default_rng(0)
    many = [" ".join(rng.choice(TEXTS[0].split(), rng.integers(1, 12))) for _ in range(700)]
    vectors = embed(run_model, ENCODER, *write_jsonl(tmp_path / "many.jsonl", many), *EXACT)
    assert_close(vectors, unit(pooled(ENCODER, many, max_length=48)))


def test_minilm(run_model, exported, texts):
    folder = exported("all-MiniLM-L6-v2")
    vectors = embed(run_model, folder, *texts, *EXACT, "--pooling", "mean")
    assert_close(vectors, unit(pooled(folder, TEXTS)))


@pytest.mark.parametrize(
    ("level", "mean", "worst"), [("high", 0.99999, 0.9999), ("fast", 0.999, 0.995)]
)
def test_minilm_keeps_each_promise_whatever_the_batch(
    run_model, exported, texts, level, mean, worst
):
    folder = exported("all-MiniLM-L6-v2")
    arguments = [*texts, "--pooling", "mean", "--precision", level]
    vectors = embed(run_model, folder, *arguments)
    cosines = (vectors * unit(pooled(folder, TEXTS))).sum(1)
    assert cosines.mean() >= mean
    assert cosines.min() >= worst
    alone = embed(run_model, folder, *arguments, "--batch-size", 1, "--threads", 1)
    np.testing.assert_array_equal(vectors, alone)
