"""`bench --profile` counts each kernel's work, and `bench` finds sizes that a model takes."""

import json
from pathlib import Path

import pytest

TINY = Path(__file__).resolve().parents[2] / "models/tiny"
LAYERS, WIDTH, INNER, VOCABULARY = 2, 32, 40, 300


def profile(run_model, name, *options):
    return run_model.json("bench", TINY / name, *options, "--runs", 1, "--profile", "--json")[
        "profile"
    ]


def total(rows, operator, key):
    return sum(row[key] for row in rows if row["operator"] == operator)


def test_an_encoders_work_follows_from_its_configuration(run_model):
    lengths = [5, 20]
    rows = profile(run_model, "roberta", "--lengths", "5,20", "--precision", "exact")
    weights = LAYERS * (4 * WIDTH * WIDTH + 2 * WIDTH * INNER)
    assert total(rows, "MatMul", "operations") == 2 * sum(lengths) * weights
    assert total(rows, "Attention", "operations") == LAYERS * 4 * WIDTH * sum(
        n * n for n in lengths
    )
    assert total(rows, "Attention", "bytes") == LAYERS * 4 * sum(lengths) * WIDTH * 4
    narrow = profile(run_model, "roberta", "--lengths", "5,20", "--precision", "high")
    assert total(rows, "MatMul", "bytes") - total(narrow, "MatMul", "bytes") == 2 * weights
    assert sum(row["share"] for row in rows) == pytest.approx(1, abs=0.01)
    for row in (row for row in rows if row["ms"] > 0):
        # The share takes each call's own bound, so it is at least that of the totals'.
        work = row["operations" if row["bound"] == "arithmetic" else "bytes"]
        assert row["share_of_peak"] * (row["ms"] + 1e-4) >= 0.999e3 * work / row["peak"] > 0


def test_a_decoder_is_not_credited_with_keys_that_it_cannot_see(run_model):
    rows = profile(run_model, "llama", "--length", 10, "--new-tokens", 3)
    assert total(rows, "Attention", "operations") == LAYERS * 4 * WIDTH * sum(range(1, 13))
    # Gated layers have three matrices, keys and values have half the heads, and only the last
    # position of a step goes through the last layer's second half and the head.
    attention, rest = 2 * WIDTH * WIDTH, WIDTH * WIDTH + 3 * WIDTH * INNER
    terms = 12 * (2 * attention + rest) + 3 * (rest + WIDTH * VOCABULARY)
    linear = [row for row in rows if row["kernel"].startswith("packed")]
    assert total(linear, "MatMul", "operations") == 2 * terms


def test_no_kernel_of_a_real_model_is_far_above_the_peak(run_model, exported):
    options = ["--profile", "--runs", 1, "--threads", 1, "--json"]
    rows = run_model.json("bench", exported("all-MiniLM-L6-v2"), *options)["profile"]
    (linear,) = (row for row in rows if row["operator"] == "MatMul")
    assert linear["bound"] == "arithmetic"
    # Loose, since other programs may slow the run or the measurement of the peak.
    assert 0.01 < linear["share_of_peak"] < 4


@pytest.mark.parametrize(
    ("name", "key", "expected"),
    [
        ("megatron", "inputs", {"hidden_states": [1, 8, 24]}),
        ("roberta", "lengths", [64]),
        ("gpt2", "lengths", [16]),
    ],
)
def test_default_sizes_shrink_to_the_models_positions(run_model, name, key, expected):
    result = run_model("bench", TINY / name, "--runs", 1, "--json")
    assert "smaller sizes" in result.stderr
    found = json.loads(result.stdout)[key]
    assert found.items() >= expected.items() if key == "inputs" else found == expected


def test_a_given_length_is_never_shortened(run_model):
    run_model.refuses("bench", TINY / "megatron", "--length", 13)
