"""Each text job gives its oracle's results, and takes the command's options as keywords."""

import json
import logging
import math
import os
import re
from contextlib import closing
from pathlib import Path

import ingot
import numpy as np
import pytest

from tests.e2e.mock_hub import MockHub, files_of
from tests.e2e.oracles import (
    EXACT,
    TINY,
    OnnxRuntime,
    assert_close,
    load_tokenizer,
    pooled,
    softmax,
    unit,
)

ENCODER, DECODER = TINY / "bert-opset11", TINY / "gpt2"
TEXTS = ["the miller weighs the grain", "", "naïve café 🔥 of\0 iron"]
CASES = json.loads((DECODER / "greedy.json").read_text())
PROMPTS = [case["prompt"] for case in CASES]
GREEDY = {"temperature": 0, "max_tokens": 16, "ignore_eos": True}


def flags(options):
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        yield from (
            {True: [flag], False: [f"--no-{name}"]}[value] if type(value) is bool else [flag, value]
        )


@pytest.fixture(scope="module")
def generator():
    return ingot.Generator(DECODER, precision="exact")


@pytest.mark.parametrize("pooling", ["mean", "cls", "max", "last"])
def test_vectors(pooling):
    embedder = ingot.Embedder(ENCODER, pooling=pooling, normalize=False, precision="exact")
    vectors = embedder.encode(iter(TEXTS))
    assert vectors.dtype == np.float32
    assert_close(vectors, pooled(ENCODER, TEXTS, pooling))
    assert_close(embedder.encode(TEXTS[0]), vectors[0])
    assert_close(embedder.encode(np.array(TEXTS[:2])), vectors[:2])
    ids = [np.array(each.ids) for each in load_tokenizer(ENCODER).encode_batch(TEXTS)]
    assert_close(embedder.encode_tokens(ids), vectors)
    assert embedder.encode([]).shape == (0, embedder.dimensions)


@pytest.mark.parametrize(
    "options",
    [
        {"max_length": 4, "dimensions": 8, "batch_size": 1},
        {"prompt": "query: ", "precision": "fast", "threads": 1},
        {"fusion": False, "normalize": False, "device": "cpu", "file": "model.onnx"},
    ],
)
def test_the_embedder_takes_the_commands_options(run_model, tmp_path, options):
    run_model("embed", ENCODER, *TEXTS[:2], *flags(options), "-o", tmp_path / "out.npy")
    found = ingot.Embedder(ENCODER, **options).encode(TEXTS[:2])
    np.testing.assert_array_equal(found, np.load(tmp_path / "out.npy"))


def test_messages_go_to_logging(caplog):
    with caplog.at_level(logging.INFO, "ingot"):
        ingot.Embedder(ENCODER, max_length=4).encode(TEXTS)
    assert "model.onnx" in caplog.messages[0]
    assert caplog.messages[-1].startswith("2 of 3 texts were cut")


def test_reranking(run_model):
    folder, texts = TINY / "bert-reranker", [TEXTS[0], "iron", TEXTS[0], "a road"]
    expected = run_model.json_lines("rerank", folder, "the mill", *texts, "--top-k", 3, "--logits")
    reranker = ingot.Reranker(folder, logits=True)
    ranking = reranker.rank("the mill", texts, top_k=3)
    assert [each._asdict() for each in ranking] == [pytest.approx(line) for line in expected]
    assert reranker.score("the mill", texts)[ranking[0].index] == ranking[0].score


def test_labels():
    folder = TINY / "distilbert"
    classifier = ingot.Classifier(folder, precision="exact")
    assert classifier.type == "single_label"
    for text, found in zip(TEXTS, classifier.classify(TEXTS), strict=True):
        expected = softmax(
            OnnxRuntime(folder).first_output(load_tokenizer(folder).encode(text).ids)
        )
        assert_close(found.scores, expected)
        assert (found.label, found.score) == (
            classifier.labels[expected.argmax()],
            max(found.scores),
        )
    assert ingot.Classifier(classifier.model, max_length=3).classify(TEXTS[0]).truncated


def test_entities(run_model):
    folder, text = TINY / "bert-entities", "café 🔥 the miller weighs the grain"
    [expected] = run_model.json_lines("classify", folder, text)
    entities = ingot.Classifier(folder).classify(text).entities
    assert entities
    assert list(map(vars, entities)) == [pytest.approx(each) for each in expected["entities"]]
    assert all(text[each.start : each.end] == each.text for each in entities)


def test_masks():
    folder, text = TINY / "bert", "the [MASK] weighs the [MASK]"
    encoding = load_tokenizer(folder).encode(text)
    rows = OnnxRuntime(folder).first_output(encoding.ids)[np.array(encoding.tokens) == "[MASK]"]
    masks = ingot.MaskFiller(folder, precision="exact").fill(text, top_k=3)
    for found, expected in zip(masks, softmax(rows), strict=True):
        best = (-expected).argsort()[:3]
        assert [each.id for each in found] == best.tolist()
        assert_close([each.probability for each in found], expected[best])


def test_greedy_continuations(generator):
    tokenizer = load_tokenizer(DECODER)
    completions = generator.complete(PROMPTS, **GREEDY)
    assert [each.tokens for each in completions] == [case["tokens"] for case in CASES]
    assert {each.finish for each in completions} == {"max_tokens"}
    texts = [tokenizer.decode(case["tokens"]) for case in CASES]
    assert generator.generate(PROMPTS, **GREEDY) == texts
    assert generator.generate([tokenizer.encode(p).ids for p in PROMPTS], **GREEDY) == texts
    assert generator.generate(PROMPTS[1], **GREEDY) == texts[1]
    assert "".join(generator.stream(PROMPTS[1], **GREEDY)) == texts[1]
    events = list(generator.events(PROMPTS, **GREEDY))
    assert [event.token for event in events if event.prompt == 2] == CASES[2]["tokens"]
    assert [event.finish for event in events if event.finish] == ["max_tokens"] * 3

    [stopped] = generator.complete(PROMPTS[0], stop=texts[0][8:10], **GREEDY)
    assert (stopped.text, stopped.finish) == (texts[0][:8], "stop_string")


def test_sampling_takes_the_commands_options(run_model, generator):
    options = {"temperature": 1.5, "top_k": 40, "top_p": 0.9, "min_p": 0.01, "seed": 7}
    options |= {"repetition_penalty": 1.2, "max_tokens": 12, "batch_size": 2, "cache_tokens": 128}
    expected = run_model.json_lines(
        "generate", DECODER, *PROMPTS, "--json", *EXACT, *flags(options)
    )
    found = generator.complete(PROMPTS, **options)
    assert [each.tokens for each in found] == [line["tokens"] for line in expected]


def test_scores_and_logits(generator):
    ids = load_tokenizer(DECODER).encode(PROMPTS[0]).ids
    logits = OnnxRuntime(DECODER).first_output(ids)
    assert_close(generator.logits(ids), logits)
    expected = np.log(softmax(logits))[np.arange(len(ids) - 1), ids[1:]]
    for score in generator.score(PROMPTS[0]), generator.score([ids])[0]:
        assert score.tokens == ids
        assert_close(score.log_probabilities, expected)
        assert_close([score.log_probability], [expected.sum()])
        assert_close([score.perplexity], [np.exp(-expected.mean())])
    assert math.isnan(generator.score("A").perplexity)
    assert len(generator.score("A", add_start_token=True).log_probabilities) == 1
    assert len(generator.score(PROMPTS[0] * 20, stride=32).tokens) > 64


@pytest.mark.parametrize("folder", [ENCODER, DECODER])
def test_tokens(folder):
    theirs = load_tokenizer(folder)
    for ours in ingot.Tokenizer(folder), ingot.Tokenizer((folder / "tokenizer.json").read_bytes()):
        assert ours.vocabulary_size == theirs.get_vocab_size()
        for text in TEXTS:
            found, expected = ours.encode(text, offsets=True), theirs.encode(text)
            assert (found.ids, found.offsets) == (expected.ids, expected.offsets)
            assert ours.decode(np.array(found.ids)) == theirs.decode(expected.ids)
        found, expected = ours.encode_pair(*TEXTS[::2]), theirs.encode(*TEXTS[::2])
        assert (found.ids, found.type_ids) == (expected.ids, expected.type_ids)
        assert ours.encode(TEXTS[0], max_length=3, add_special_tokens=False).truncated


def test_a_model_from_memory_reads_only_the_folder_that_it_is_given(monkeypatch):
    contents, tokenizer = ((ENCODER / n).read_bytes() for n in ("model.onnx", "tokenizer.json"))
    expected = unit(pooled(ENCODER, TEXTS))
    monkeypatch.chdir(ENCODER)
    with pytest.raises(ingot.Error, match=r"no tokenizer\.json"):
        ingot.Embedder(contents, pooling="mean").encode(TEXTS)
    with pytest.raises(ingot.Error, match="pool"):
        ingot.Embedder(contents, tokenizer_json=tokenizer)
    with pytest.raises(ingot.Error, match="tokenizer from memory"):
        ingot.Embedder(contents, tokenizer_json="{", pooling="mean")
    for options in {"folder": "."}, {"tokenizer_json": tokenizer, "pooling": "mean"}:
        embedder = ingot.Embedder(bytearray(contents), precision="exact", **options)
        assert_close(unit(embedder.encode(TEXTS)), expected)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: ingot.Model("/absent/\udcff.onnx"), ingot.Error, r"absent/\\xff"),
        (lambda: ingot.Model(f"{ENCODER}\0x"), ingot.Error, "NUL"),
        (lambda: ingot.Model(b""), ingot.Error, "<memory>"),
        (lambda: ingot.Model(ENCODER, folder=ENCODER), ingot.Error, "as bytes"),
        (lambda: ingot.Model(ENCODER, precision="low"), ingot.Error, "'low'; choose from high"),
        (lambda: ingot.Model(ENCODER, thread=1), TypeError, "'thread'"),
        (lambda: ingot.Embedder(ingot.Model(ENCODER), threads=1), TypeError, "threads"),
        (lambda: ingot.Embedder(ENCODER, max_length=-1), ingot.Error, "max_length cannot be -1"),
        (lambda: ingot.Embedder(ENCODER, prompt="a\0b"), ingot.Error, "prompt cannot be"),
        (lambda: ingot.Embedder(ENCODER).encode(["a", None]), TypeError, "NoneType"),
        (lambda: ingot.Embedder(ENCODER).encode("\ud800"), UnicodeEncodeError, "surrogate"),
        (lambda: ingot.Embedder(ENCODER).encode_tokens([[10**6]]), ingot.Error, "1000000"),
        (lambda: ingot.Generator(ENCODER), ingot.Error, "embed"),
        (lambda: ingot.Generator(DECODER).generate("a", max_new=1), TypeError, "'max_new'"),
        (lambda: ingot.Generator(DECODER).generate([b"a"]), TypeError, "bytes"),
        (lambda: ingot.Generator(DECODER).generate([[0.5]]), TypeError, "token ids"),
        (lambda: list(ingot.Generator(DECODER).stream("a " * 99)), ingot.Error, "64"),
    ],
)
def test_mistakes_are_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_a_hugging_face_name(monkeypatch, tmp_path):
    for name in [name for name in os.environ if re.search("^HF_|_OFFLINE$|_PROXY$", name.upper())]:
        monkeypatch.delenv(name)
    with closing(MockHub()) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        hub.publish("acme/encoder", files_of(ENCODER), "v2")
        with pytest.raises(ZeroDivisionError):
            ingot.Model("acme/encoder", revision="v2", progress=lambda *_: 1 / 0)
        reports = []
        ingot.Model("acme/encoder", revision="v2", progress=lambda *each: reports.append(each))
    size = (ENCODER / "model.onnx").stat().st_size
    assert ("model.onnx", size, size) in reports
    cached = {"revision": "v2", "offline": True}
    embedder = ingot.Embedder("acme/encoder", precision="exact", **cached)
    assert_close(embedder.encode(TEXTS), unit(pooled(ENCODER, TEXTS)))
    assert ingot.Tokenizer("acme/encoder", **cached).encode("").ids == [2, 3]


def test_options_may_be_paths_and_numpy_s_booleans():
    assert ingot.Tokenizer(ENCODER, file=Path("tokenizer.json")).encode("").ids == [2, 3]
    embedder = ingot.Embedder(ENCODER, precision="exact", normalize=np.False_, fusion=np.True_)
    assert_close(embedder.encode(TEXTS), pooled(ENCODER, TEXTS))


def test_warnings_show_by_default(python):
    script = "import sys, ingot; ingot.Embedder(sys.argv[1], max_length=3).encode('a b c d')"
    assert "1 of 1 texts were cut" in python("-c", script, ENCODER).stderr
