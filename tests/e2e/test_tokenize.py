"""`tokenize` gives the ids of Hugging Face `tokenizers`."""

import random
import shutil

import pytest
from huggingface_hub import hf_hub_download

from .oracles import TINY, load_tokenizer, update_json, write_jsonl

AWKWARD = [
    "",
    " ",
    "Hello, World! It's 3:45pm; they'VE paid $1,234.50 (isn't that so?)",
    "Crème brûlée, naïve Ångström, São Tomé, Dvořák",
    "e\u0301 and \u00e9, a\u0323\u0308, a lone \u0301",
    "İstanbul ΟΔΟΣ Straße ǅ \ufb01ne \u2460 \uff21\uff22",
    "東京タワーに行きました。我们明天见 한국어 문장",
    "Привет, мир! مرحبا بالعالم नमस्ते दुनिया สวัสดีครับ",
    "🙂 👩\u200d👩\u200d👧 🇳🇿 👍🏽 ❤\ufe0f ok🙂ok \U00020000",
    "  two before,   three within, two after  ",
    "tab\there\nline\r\nreturn\x0bvertical\x0cfeed\n\n\n",
    "no\u00a0break thin\u2009space wide\u3000space zero\u200bwidth line\u2028end next\u0085line",
    "nul\x00 bell\x07 delete\x7f soft\u00adhyphen replacement\ufffd private\ue000 mark\ufeff",
    "[CLS] a [MASK]. [SEP][PAD][UNK] [mask] [MASK",
    "one<|endoftext|>two <|endoftext|> <|endoftext <|im_start|>user",
    "<s>a <mask> b<mask></s> <pad><unk> <extra_id_0>",
    "##ing ▁word Ġword <0x41>",
    "x" * 100 + " " + "x" * 101,
    "word " * 700,
]
TINY_NAMES = ["bert", "gpt2", "roberta", "t5-encoder"]
QUICK = ["Xenova/all-MiniLM-L6-v2", "google-bert/bert-base-cased", "openai-community/gpt2"]
SLOW = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-mpnet-base-v2",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


@pytest.fixture(params=TINY_NAMES + QUICK + [pytest.param(n, marks=pytest.mark.slow) for n in SLOW])
def folder(request, tmp_path):
    if request.param in TINY_NAMES:
        return TINY / request.param
    # Only the tokenizer is read, so any model will do beside it.
    shutil.copy(TINY / "bert/model.onnx", tmp_path)
    shutil.copy(hf_hub_download(request.param, "tokenizer.json"), tmp_path)
    return tmp_path


@pytest.fixture
def same_ids(run_model, tmp_path):
    def check(folder, texts, **options):
        source = write_jsonl(tmp_path / "texts.jsonl", texts)
        results = run_model.json_lines("tokenize", folder, *source, **options)
        expected = load_tokenizer(folder).encode_batch(texts)
        for text, ids, encoding in zip(texts, results, expected, strict=True):
            assert ids == encoding.ids, ascii(text[:200])

    return check


def shuffled_fragments(count):
    rng, source = random.Random(0), " ".join(AWKWARD[:-2])

    def fragment():
        start = rng.randrange(len(source))
        return source[start : start + rng.randint(1, 12)]

    return ["".join(fragment() for _ in range(rng.randint(1, 8))) for _ in range(count)]


def test_awkward_text(same_ids, folder):
    same_ids(folder, AWKWARD + shuffled_fragments(500))


def test_ordinary_text(same_ids, folder, text_dir):
    files = [text_dir / "sentences.txt", text_dir / "paragraphs.txt"]
    same_ids(folder, [line for file in files for line in file.read_text().splitlines()])


def test_long_runs_take_no_time(same_ids, folder):
    same_ids(folder, ["a" * 43_000, " " * 43_000 + "a", "ab" * 43_000], timeout=10)


@pytest.mark.parametrize("part", ["normalizer", "pre_tokenizer", "post_processor"])
def test_an_unknown_component_is_refused(run_model, tiny_copy, part):
    folder = tiny_copy("bert")
    update_json(folder / "tokenizer.json", **{part: {"type": "Sandblast"}})
    run_model.refuses("tokenize", folder, "a text", naming=["tokenizer.json", "Sandblast"])
