"""Compares ids, type ids, offsets, decoded text and speed with Hugging Face `tokenizers`."""

import json
import random
import re
import subprocess
import time
from itertools import accumulate, pairwise
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, pre_tokenizers

QUICK_MODELS = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "openai-community/gpt2",
    "sentence-transformers/all-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
]
SLOW_MODELS = [
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-mpnet-base-v2",
    "google-bert/bert-base-multilingual-cased",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
MODELS = QUICK_MODELS + [pytest.param(name, marks=pytest.mark.slow) for name in SLOW_MODELS]

TEXTS = [
    "",
    " ",
    "Hello, world! I don't think it's 3.14159 (or 1,000).",
    "Café naïve Ångström İstanbul ΟΔΥΣΣΕΥΣ straße e\u0301 a\u0323\u0307 q\u0307\u0323",
    "日本語のテキスト、中文。한국어 \u1112\u1161\u11ab\u1112\u1161\u11a7 ｶﾞｷﾞ ㍿ ﬁ ½ x²",
    "العربية हिन्दी ภาษาไทย עִבְרִית",
    "👩\u200d👩\u200d👧 🇫🇷🇩🇪 👍🏽 ❤\ufe0f 1\ufe0f\u20e3",
    "  a\u00a0b\u2003c\u3000d\u200be\u180e f\u2028g\u0085h\t\ti\r\n\r\nj   ",
    "a\x00b\x01c\x1fd\x7fe\u00adf\ufeffg\ufffdh\ue000",
    "[CLS] a [MASK]b[SEP] <s> c <mask> d</s><unk><|endoftext|> <|im_start|>e <extra_id_7>",
    "x" * 101 + " " + "y" * 100,
]
PLANES = [(0x20, 0x7F), (0, 0x250), (0x300, 0x370), (0x370, 0x3400), (0xE000, 0x20100)]


def random_texts(seed, count, fragments=()):
    """Mixes characters from all over Unicode with parts of TEXTS, or with `fragments`."""
    rng = random.Random(seed)
    fragments = fragments or re.findall(r"\S{1,20}|\s", " ".join(TEXTS))

    def part():
        if rng.random() < 0.75:
            return rng.choice(fragments)
        return chr(rng.randrange(*rng.choice(PLANES)))

    return ["".join(part() for _ in range(rng.randrange(16))) for _ in range(count)]


class Comparison:
    """One tokenizer.json, in both implementations."""

    def __init__(self, build_dir, path):
        self.command = [build_dir / "bin/tokenizer_driver", path]
        self.reference = Tokenizer.from_file(str(path))
        self.reference.no_padding()
        self.reference.no_truncation()
        self.misaligns = misalignment_test(self.reference, json.loads(Path(path).read_bytes()))

    def ask(self, requests):
        lines = "".join(json.dumps(request) + "\n" for request in requests)
        result = subprocess.run(self.command, input=lines.encode(), capture_output=True)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def encode(self, inputs, special=True, max_length=0):
        """Each input is one text or two. Returns their ids."""
        answers = self.ask(
            {"encode": i, "special": special, "max_length": max_length} for i in inputs
        )
        if max_length:
            self.reference.enable_truncation(max_length)
        for texts, ours in zip(inputs, answers, strict=True):
            theirs = self.reference.encode(*texts, add_special_tokens=special)
            assert ours["ids"] == ours["aligned_ids"] == theirs.ids, ascii(texts)
            assert ours["type_ids"] == theirs.type_ids, ascii(texts)
            assert ours["truncated"] == bool(theirs.overflowing), ascii(texts)
            if not any(map(self.misaligns, texts)):
                assert ours["offsets"] == byte_offsets(theirs, texts), ascii(texts)
        self.reference.no_truncation()
        return [answer["ids"] for answer in answers]

    def decode(self, id_lists):
        rng = random.Random(0)
        requests = [
            {"decode": ids, "skip": rng.random() < 0.5, "context": rng.randrange(len(ids))}
            for ids in id_lists
            if ids
        ]
        for request, ours in zip(requests, self.ask(requests), strict=True):
            ids, skip = request["decode"], request["skip"]
            whole, context = (self.text_of(part, skip) for part in (ids, ids[: request["context"]]))
            assert ours["text"] == whole, request
            if whole.startswith(context):
                assert "".join(ours["pieces"]) == whole[len(context) :], request
            else:
                assert whole.endswith("".join(ours["pieces"])), request

    def text_of(self, ids, skip):
        return self.reference.decode(ids, skip) if ids else ""

    def everything(self, texts):
        singles = [[text] for text in texts]
        pairs = list(pairwise(texts[:61]))
        rng = random.Random(1)
        size = self.reference.get_vocab_size()
        random_ids = [[rng.randrange(rng.choice([300, size + 2])) for _ in range(8)] for _ in texts]
        self.decode(self.encode(singles + pairs) + random_ids)
        self.encode(singles[:60] + pairs, max_length=11)
        self.encode(singles[:60] + pairs, special=False, max_length=8)


def byte_offsets(encoding, texts):
    starts = [[0, *accumulate(len(c.encode()) for c in text)] for text in texts]
    return [
        [starts[text or 0][begin], starts[text or 0][end]]
        for text, (begin, end) in zip(encoding.sequence_ids, encoding.offsets, strict=True)
    ]


def misalignment_test(reference, file):
    """Tells the texts whose offsets `tokenizers` can shift, because it deletes a character."""
    if (file.get("normalizer") or {}).get("type") == "Precompiled":
        return lambda text: not all(map(reference.normalizer.normalize_str, set(text)))
    if "merges" in file["model"] and not file["model"].get("unk_token"):
        lacking = set(pre_tokenizers.ByteLevel.alphabet()) - set(file["model"]["vocab"])
        spell = pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str
        return lambda text: any(lacking & set(word) for word, _ in spell(text))
    return lambda text: False


@pytest.fixture(scope="module", params=MODELS)
def real(request, build_dir):
    return Comparison(build_dir, hf_hub_download(request.param, "tokenizer.json"))


def test_hard_and_random_texts(real):
    real.everything(TEXTS + random_texts(0, 400))


def test_repeats(real):
    real.encode([["a" * 43_000], [" " * 1000 + "a"], ["ab" * 500], ["." * 999]])


def test_offsets_after_a_deleted_character(build_dir):
    t5 = Comparison(build_dir, hf_hub_download("google-t5/t5-small", "tokenizer.json"))
    [answer] = t5.ask([{"encode": ["\x01the cat"], "special": False, "max_length": 0}])
    assert answer["offsets"] == [[0, 4], [5, 8]]


def read_lines(text_dir):
    files = [text_dir / "sentences.txt", text_dir / "paragraphs.txt"]
    return [line for file in files for line in file.read_text("utf-8").split("\n")]


@pytest.mark.slow
def test_outside_text(real, text_dir):
    real.everything(read_lines(text_dir))


@pytest.mark.slow
def test_speed(real, text_dir, monkeypatch):
    """Prints the best of five runs, with `pytest -s`."""
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    lines = read_lines(text_dir)
    ids = [encoding.ids for encoding in real.reference.encode_batch_fast(lines)]
    work = {
        "load": lambda: Tokenizer.from_file(str(real.command[1])),
        "encode": lambda: real.reference.encode_batch_fast(lines),
        "decode": lambda: real.reference.decode_batch(ids),
    }

    def seconds(name):
        start = time.thread_time()
        _kept_until_timed = work[name]()
        return time.thread_time() - start

    runs = [real.ask([{"time": lines}])[0] for _ in range(5)]
    for name in work:
        ours, theirs = min(run[name] for run in runs), min(seconds(name) for _ in runs)
        print(f"{name}: {ours * 1e3:.1f} ms, tokenizers {theirs * 1e3:.1f} ms;", end=" ")
        assert ours < theirs


# Components that the real models leave out, alone and in seeded combinations.


def component(type_name, **settings):
    return {"type": type_name, **settings}


def bert_normalizer(clean, chinese, accents, lower):
    return component(
        "BertNormalizer",
        clean_text=clean,
        handle_chinese_chars=chinese,
        strip_accents=accents,
        lowercase=lower,
    )


def byte_level(prefix, regex=True, trim=True):
    return component("ByteLevel", add_prefix_space=prefix, use_regex=regex, trim_offsets=trim)


def split(regex, behavior="Isolated", invert=False):
    return component("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
METASPACES = [
    component("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)
    for scheme in ["always", "first", "never"]
    for splits in [True, False]
]
CHARACTER_NORMALIZERS = [
    *map(component, ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]),
    bert_normalizer(True, True, None, True),
]
NORMALIZERS = [
    *CHARACTER_NORMALIZERS,
    bert_normalizer(False, False, True, False),
    component("ByteLevel"),
    component("Strip", strip_left=True, strip_right=False),
    component("Strip", strip_left=True, strip_right=True),
    component("Prepend", prepend="▁"),
    component("Replace", pattern={"String": " "}, content="▁"),
    component("Replace", pattern={"String": "ba"}, content=""),
    component("Replace", pattern={"Regex": r"\s{2,}"}, content=" "),
]
CHARACTER_PRE_TOKENIZERS = [
    *map(component, ["BertPreTokenizer", "Whitespace"]),
    component("Digits", individual_digits=True),
    byte_level(False),
    split(r"\w+"),
    split(r"[^\W\d]+|\p{Han}|\h"),
]
PRE_TOKENIZERS = [
    *CHARACTER_PRE_TOKENIZERS,
    *METASPACES,
    component("WhitespaceSplit"),
    component("Digits", individual_digits=False),
    component("CharDelimiterSplit", delimiter="a"),
    byte_level(True),
    byte_level(True, regex=False),
    *(component("Punctuation", behavior=behavior) for behavior in BEHAVIORS),
    *(split("a|b*", behavior, invert) for behavior in BEHAVIORS for invert in [True, False]),
    split(r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"),
    split(r" ?[^(\s|[.,!?…。])]+"),
    split(r"\p{N}{1,2}+|(ab){2}?c|[\p{L}&&[^a\u00e9]]+"),
    split(r"^a|b$|\bc|(?m:1.)"),
]
DECODERS = [
    *METASPACES,
    *map(component, ["Fuse", "ByteFallback"]),
    byte_level(False),
    component("WordPiece", prefix="##", cleanup=True),
    component("Replace", pattern={"String": "▁"}, content=" "),
    component("Replace", pattern={"Regex": "a+b"}, content="-"),
    component("Strip", content="a", start=2, stop=0),
]


def template(*pieces):
    return [
        {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": type_id}}
        for name, type_id in pieces
    ]


TEMPLATE = component(
    "TemplateProcessing",
    single=template(("x", 2), ("A", 1)),
    pair=template(("A", 1), ("x", 0), ("B", 3), ("x", 1)),
    special_tokens={"x": {"id": "x", "ids": [5, 6], "tokens": ["p", "q"]}},
)
ENDS = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
POST_PROCESSORS = [
    None,
    TEMPLATE,
    component("BertProcessing", **ENDS),
    component("RobertaProcessing", **ENDS, trim_offsets=True, add_prefix_space=True),
    component("Sequence", processors=[byte_level(False), TEMPLATE]),
]
LETTERS = [*"abc12 ▁Ġ.,'é"]
ADDED = ["<s>", "<s>a", "Éc", "b1"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def random_model(rng):
    words = LETTERS + ["".join(rng.choices(LETTERS[:7], k=rng.randint(2, 4))) for _ in range(80)]
    fallback = rng.random() < 0.5
    kind = rng.choice(["BPE", "BPE", "Unigram", "WordPiece", "WordLevel"])
    if kind == "Unigram":
        scored = [[t, -rng.randrange(1, 9) / 3] for t in numbered(["?", *words, *BYTES])]
        return component(kind, vocab=scored, unk_id=0, byte_fallback=fallback)
    if kind != "BPE":
        vocab = numbered(["?", *words, *("##" + word for word in words[::2])])
        settings = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 9}
        return component(kind, vocab=vocab, unk_token="?", **settings)

    prefix, suffix = ("", "") if fallback else (rng.choice(["", "##"]), rng.choice(["", "</w>"]))
    tokens = [p + c + s for c in LETTERS for p in ["", prefix] for s in ["", suffix]]
    merges = []
    for _ in range(200):
        left, right = rng.choice(tokens), rng.choice([t for t in tokens if t.startswith(prefix)])
        merges.append([left, right])
        tokens.append(left + right.removeprefix(prefix))
    return component(
        kind,
        vocab=numbered(["?", *BYTES, *tokens, *words]),
        merges=merges,
        unk_token="?",
        continuing_subword_prefix=prefix or None,
        end_of_word_suffix=suffix or None,
        byte_fallback=fallback,
        fuse_unk=rng.random() < 0.5,
        ignore_merges=rng.random() < 0.5,
    )


@pytest.fixture
def compare(build_dir, tmp_path):
    def load(**sections):
        path = tmp_path / "tokenizer.json"
        path.write_text(json.dumps({"version": "1.0", **sections}))
        return Comparison(build_dir, path)

    return load


# Its ids spell out the text, and its offsets show the alignment.
SPELLING_MODEL = component(
    "BPE", vocab=numbered(BYTES), merges=[], byte_fallback=True, unk_token="<0x00>"
)
# One token a word, so that offsets show the splits.
WORD_MODEL = component("WordLevel", vocab={"?": 0}, unk_token="?")
FRAGMENTS = LETTERS * 3 + ADDED + ["  ", "\n", "ab", "ba"]


def sections_for(normalizers, splitters):
    return [{"normalizer": n, "model": SPELLING_MODEL} for n in normalizers] + [
        {"pre_tokenizer": p, "model": WORD_MODEL} for p in splitters
    ]


@pytest.mark.parametrize("sections", sections_for(NORMALIZERS, PRE_TOKENIZERS))
def test_each_component(compare, sections):
    texts = TEXTS + random_texts(2, 60) + random_texts(3, 60, FRAGMENTS)
    compare(**sections).encode([[text] for text in texts])


@pytest.mark.slow
@pytest.mark.parametrize("sections", sections_for(CHARACTER_NORMALIZERS, CHARACTER_PRE_TOKENIZERS))
def test_every_character(compare, sections):
    codes = [
        *range(0xD800),
        *range(0xE000, 0x20000),
        *range(0x2A600, 0x2D000),
        *range(0x2F800, 0x2FB00),
        *range(0xE0000, 0xE0200),
    ]
    marks = "\u0323\u0301" if "normalizer" in sections else "b"
    texts = [
        "".join(f"a{chr(c)}{marks}" for c in codes[i : i + 16]) for i in range(0, len(codes), 16)
    ]
    compare(**sections).encode([[text] for text in texts])


@pytest.mark.parametrize(
    "seed", [*range(40), *(pytest.param(s, marks=pytest.mark.slow) for s in range(40, 240))]
)
def test_random_pipelines(compare, seed):
    rng = random.Random(seed)
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    added = [{"id": 0, "content": c, **{f: rng.random() < 0.5 for f in flags}} for c in ADDED]
    decoder = component("Sequence", decoders=rng.sample(DECODERS, rng.randint(1, 4)))
    compare(
        added_tokens=added,
        normalizer=component("Sequence", normalizers=rng.sample(NORMALIZERS, rng.randrange(3))),
        pre_tokenizer=component(
            "Sequence", pretokenizers=rng.sample(PRE_TOKENIZERS, rng.randrange(3))
        ),
        model=random_model(rng),
        post_processor=rng.choice(POST_PROCESSORS),
        decoder=decoder if rng.random() < 0.9 else None,
    ).everything(random_texts(seed, 70, FRAGMENTS))


def test_a_repeated_group_that_outgrows_the_jit_stack(compare):
    compare(pre_tokenizer=split("(a|bc)+"), model=WORD_MODEL).encode([["a" * 43_000 + " a"]])


@pytest.mark.parametrize(
    "decoders",
    [
        [component("BPEDecoder", suffix="</w>")],
        [component("Strip", content="a", start=1, stop=2)],
        [component("Fuse"), component("Strip", content="a", start=1, stop=2)],
    ],
)
def test_decoders_that_look_at_the_end(compare, decoders):
    # `tokenizers` panics if these are left with nothing, so every token has a letter that stays.
    vocab = numbered(["b", "aab", "baaa", "aba", "b</w>"])
    model = component("WordLevel", vocab=vocab, unk_token="b")
    rng = random.Random(4)
    compare(model=model, decoder=component("Sequence", decoders=decoders)).decode(
        [rng.choices(range(len(vocab)), k=4) for _ in range(100)]
    )
