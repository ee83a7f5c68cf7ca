"""Past a limit, a tokenizer, a file of settings or an array is refused in a second."""

import io
import json
import struct
import zipfile

import numpy as np
import pytest

from ..e2e.oracles import TINY
from ..tokenizer.test_against_tokenizers import WORD_MODEL, component, split, template
from .bounded import assert_refused_quickly, run_bounded

DOUBLE = component("Replace", pattern={"String": "a"}, content="aa")
BPE = component("BPE", vocab={"a": 0}, merges=[])
WORD_PIECE = component(
    "WordPiece", unk_token="a", continuing_subword_prefix="#", max_input_chars_per_word=10**9
)
LONG_TOKEN = "a" * 100_000 + "b"


def sequence(key, step, count):
    return component("Sequence", **{key: [step] * count})


def with_template(*pieces):
    special = {"x": {"ids": []}}
    processor = component("TemplateProcessing", single=template(*pieces), special_tokens=special)
    return {"post_processor": processor | {"pair": []}}


def colliding_merges():
    """Pairs whose keys share one slot of the table in bpe.cpp."""
    ids = np.arange(3000, dtype=np.uint64)
    mixed = (ids[:, None] << np.uint64(24) | ids) * np.uint64(0x9E3779B97F4A7C15)
    pairs = np.argwhere((mixed ^ mixed >> np.uint64(32)) % np.uint64(4096) == 0)[:2000]
    merges = [[f"{left},", f"{right},"] for left, right in pairs]
    tokens = [f"{i}," for i in ids] + ["".join(merge) for merge in merges]
    return {"model": BPE | {"vocab": {t: i for i, t in enumerate(tokens)}, "merges": merges}}


TOKENIZERS = {
    "nesting": (lambda: "[" * 1_000_000, "64 deep"),
    "values": (lambda: json.dumps({"k" * 10_000: [0] * 2**21}), "2097152 values"),
    "members": (lambda: dict.fromkeys(map(str, range(70_000))), "65536 members"),
    "an id": (lambda: {"model": BPE | {"vocab": {"a": 2**24}}}, "0 to 16777215"),
    "components": (lambda: {"decoder": sequence("decoders", DOUBLE, 20_000)}, "64 components"),
    "a doubling normalizer": (lambda: {"normalizer": sequence("normalizers", DOUBLE, 60)}, "256"),
    "a long replacement": (lambda: {"normalizer": DOUBLE | {"content": "b" * 10**6}}, "256 times"),
    "an added token that grows": (
        lambda: {
            "normalizer": sequence("normalizers", DOUBLE, 60),
            "added_tokens": [{"content": "a", "normalized": True}],
        },
        "256 times",
    ),
    "a long affix": (lambda: {"model": BPE | {"end_of_word_suffix": "b" * 33}}, "32 bytes"),
    "a long piece": (lambda: {"model": WORD_PIECE | {"vocab": {"a": 0, LONG_TOKEN: 1}}}, "1024"),
    "a long added token": (lambda: {"added_tokens": [{"content": LONG_TOKEN}]}, "4096 bytes"),
    "copies of the text": (lambda: with_template(*[("A", 0)] * 17), "16 sequences"),
    "items of a template": (lambda: with_template(*[("x", 0)] * 1025), "1024 items"),
    "colliding hashes": (colliding_merges, "collide"),
    "a long regex": (lambda: {"pre_tokenizer": split("a" * 70_000)}, "limit is 65536"),
    "a nested regex": (lambda: {"pre_tokenizer": split("(" * 9000 + ")" * 9000)}, "nested"),
    "a regex that backtracks": (lambda: {"pre_tokenizer": split("(a+)+[bc]")}, "match limit"),
    "one that backtracks everywhere": (
        lambda: {"pre_tokenizer": split("(a|a){18}[bc]|a")},
        "match limit",
    ),
    "one with large frames": (
        lambda: {"pre_tokenizer": split("(a|bc)+" + "()" * 2000)},
        "heap limit",
    ),
}


def write_tokenizer(folder, sections):
    text = sections if isinstance(sections, str) else json.dumps({"model": WORD_MODEL} | sections)
    (folder / "tokenizer.json").write_text(text)
    return folder / "tokenizer.json"


@pytest.mark.parametrize("name", TOKENIZERS)
def test_a_tokenizer_past_a_limit(run_model, tmp_path, name):
    make, cause = TOKENIZERS[name]
    outcome = run_bounded(run_model, "tokenize", write_tokenizer(tmp_path, make()), "a" * 10_000)
    assert_refused_quickly(outcome, cause)


@pytest.mark.parametrize(
    "decoder",
    [
        sequence("decoders", component("Replace", pattern={"Regex": "."}, content="aaaa"), 60),
        component("Replace", pattern={"Regex": ""}, content="a" * 10**6),
    ],
    ids=["many", "one"],
)
def test_a_decoder_that_lengthens_text(run_model, tiny_copy, decoder):
    folder = tiny_copy("llama")
    sections = json.loads((folder / "tokenizer.json").read_text())
    write_tokenizer(folder, sections | {"decoder": decoder})
    assert_refused_quickly(run_bounded(run_model, "generate", folder, "the mill"), "256 times")


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("config.json", lambda: '{"a":' + "[" * 10**7, "64 deep"),
        ("config.json", lambda: " " * 2**24 + "{}", "16 MiB"),
        ("config.json", lambda: '{"a": "\\"' + "[" * 99 + '"} []', "more follows"),
        ("modules.json", lambda: json.dumps([{"type": "Dense"}] * 65), "64 modules"),
    ],
    ids=["nesting", "size", "brackets in a string", "modules"],
)
def test_settings_past_a_limit(run_model, tiny_copy, name, make, cause):
    folder = tiny_copy("bert-opset11")
    (folder / name).write_text(make())
    assert_refused_quickly(run_bounded(run_model, "embed", folder, "a"), cause)


def test_a_line_of_json_that_nests_too_deep(run_model, tmp_path):
    (tmp_path / "texts.jsonl").write_text('{"text": "a", "more": ' + "[" * 10**7)
    outcome = run_bounded(run_model, "tokenize", TINY / "bert", "--input", tmp_path / "texts.jsonl")
    assert_refused_quickly(outcome, "64 deep")


def npy(shape):
    file = io.BytesIO()
    header = {"descr": "<i8", "fortran_order": True, "shape": shape}
    np.lib.format.write_array_header_2_0(file, header)
    return file.getvalue()


def npz(contents, method=zipfile.ZIP_STORED, listed=1):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("input_ids.npy", contents)
        archive.filelist *= listed
    return file.getvalue()


ZEROS = npy((1000,)) + bytes(8000)
ARRAYS = {
    "elements": (npz(npy((2**18, 2**18, 2))), "68719476736 elements"),
    "elements that are not there": (npz(npy((2**24,))), "truncated"),
    "more than the memory": (npz(npy((2**35,))), "out of memory"),
    "rank": (npz(npy((1,) * 17)), "limit of 16"),
    "header": (npz(b"\x93NUMPY\x02\x00" + struct.pack("<I", 2**31)), "65536 bytes"),
    "stronger compression": (npz(ZEROS, zipfile.ZIP_BZIP2), "stored or deflated"),
    "members that share their bytes": (npz(ZEROS, listed=3), "overlap"),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_past_a_limit(run_model, tmp_path, name):
    contents, cause = ARRAYS[name]
    (tmp_path / "in.npz").write_bytes(contents)
    outcome = run_bounded(run_model, "run", TINY / "bert", "-i", tmp_path / "in.npz")
    assert_refused_quickly(outcome, cause)
