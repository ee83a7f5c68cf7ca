"""Real models keep each level's promise on awkward kinds of text, with and without VNNI."""

import json
from pathlib import Path

import numpy as np
import pytest

from .oracles import OnnxRuntime, load_tokenizer

pytestmark = pytest.mark.slow

BERT = "bert-base-uncased-features"
ENCODERS = [
    "all-MiniLM-L6-v2",
    BERT,
    "distilbert-base-uncased",
    "roberta-base",
    "xlm-roberta-base",
    "all-mpnet-base-v2",
    "t5-small-encoder",
]
# BERT is far more sensitive to rounding on these than on whole sentences.
FRAGMENTS = [
    "They are placed throughout.",
    "It is the junction.",
    "Much rainfall is delivered.",
    "Overall, he finished the.",
    "These are most common.",
    "The song drew accusations.",
]
LANGUAGES = [
    "Der alte Leuchtturmwärter stieg jeden Abend die Treppe hinauf, um das Feuer zu entzünden.",
    "La bibliothèque sera fermée pendant les travaux, mais on pourra rendre ses livres ailleurs.",
    "Старый рыбак каждое утро выходил в море, хотя сети давно возвращались пустыми.",
    "今天天气很好。我们打算去公园散步。然后在湖边的小饭馆吃午饭。",
    "昨日は雨が降っていたので、家で本を読んで過ごしました。",
    "El tren llegó con dos horas de retraso y nadie supo explicar por qué.",
    "오늘은 비가 와서 집에서 책을 읽었습니다.",
    "Wczoraj kupiłem nowy rower i pojechałem nad jezioro.",
]
WORDS = ["cat", "the", ".", "Paris", "running", "42", "?", "unbelievably", "Church", "were"]
CODE = Path(json.__file__).with_name("decoder.py").read_text()


@pytest.fixture(params=["avx512_vnni", "avx2"])
def missed_levels(request, run_model, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_MAX_ISA", request.param)
    monkeypatch.setenv("INGOT_CACHE_MB", "0")

    def compare(folder, texts, *options):
        file = tmp_path / "texts.jsonl"
        file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        levels = run_model.json_lines("compare", folder, "--input", file, "--json", *options)
        assert len(levels) == 3
        return [level for level in levels if not level["keeps_promise"]]

    return compare


@pytest.mark.parametrize("name", ENCODERS)
def test_embeddings(missed_levels, exported, name):
    texts = [*WORDS, *FRAGMENTS, *LANGUAGES, CODE[:300], CODE[:4000]]
    assert missed_levels(exported(name), texts, "--pooling=mean") == []


@pytest.mark.parametrize("name", ["gpt2", "distilgpt2", "SmolLM2-135M-Instruct"])
def test_next_tokens_in_other_languages(missed_levels, exported, name):
    assert missed_levels(exported(name), LANGUAGES) == []


def test_hidden_states_of_fragments_at_the_default_level(graphs, exported):
    folder = exported(BERT)
    oracle = OnnxRuntime(folder)
    ids = [encoding.ids for encoding in load_tokenizer(folder).encode_batch(FRAGMENTS)]
    mask = np.arange(max(map(len, ids))) < np.array([[len(each)] for each in ids])
    padded = np.zeros(mask.shape, np.int64)
    padded[mask] = np.concatenate(ids)
    inputs = oracle.text_inputs(padded, mask)
    graphs.run_model(*graphs.arguments(folder, inputs)[:-1], "high")
    found = np.load(graphs.folder / "outputs.npz")["last_hidden_state"]
    for own, expected, seen in zip(found, oracle(inputs)["last_hidden_state"], mask, strict=True):
        assert np.linalg.norm((own - expected)[seen]) < 0.005 * np.linalg.norm(expected[seen])


def test_layers_with_a_few_huge_rows_refine_only_those(run_model, exported):
    model = exported("all-mpnet-base-v2")
    options = ["--precision=fast", "--length=16", "--runs=1", "--profile"]
    assert "packed int8, large rows refined" in run_model("bench", model, *options).stdout
