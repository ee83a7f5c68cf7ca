"""Equivalent spellings must fuse. Near misses must stay right, fused or not."""

import numpy as np
import pytest

from . import spellings as s
from .oracles import OnnxRuntime, assert_outputs_close

ATTENTION = s.AttentionSpeller, s.ATTENTION_PROBLEMS, s.ATTENTION_SPELLINGS
NORM = s.NormSpeller, s.NORM_PROBLEMS, s.NORM_SPELLINGS
GELU = s.GeluSpeller, s.GELU_PROBLEMS, s.GELU_SPELLINGS


def seeds(quick, total):
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, total)]
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


def check_spelling(graphs, seed, kind, *sizes):
    speller_class, problems, spellings = kind
    choices = s.random_spelling(seed, problems, spellings)
    print(choices)
    speller = speller_class(seed, choices)
    model = speller.build()
    plain = OnnxRuntime(speller_class(0, choices | s.plainest(spellings)).build())
    for size in sizes or [()]:
        inputs = speller.inputs(*size)
        expected = OnnxRuntime(model)(inputs)
        assert_outputs_close(expected, plain(inputs))  # The spelling really is equivalent.
        graphs.agrees(model, inputs, expected)
    return model


@seeds(60, 400)
def test_attention_fuses(graphs, seed):
    model = check_spelling(graphs, seed, ATTENTION, (1, 1 + seed % 7), (3, 9 + seed * 13 % 70))
    graphs.fuses_attention(model, 1)


@seeds(30, 200)
def test_layer_norm_fuses(graphs, seed):
    operators = graphs.operators(check_spelling(graphs, seed, NORM))
    assert operators.get("LayerNorm") == 1, operators
    assert not operators.keys() & {"Reduce", "Elementwise"}


@seeds(30, 200)
def test_gelu_fuses(graphs, seed):
    operators = graphs.operators(check_spelling(graphs, seed, GELU))
    assert operators.get("Gelu") == 1, operators
    assert "Elementwise" not in operators


def misses(*changes):
    def describe(change):
        return ",".join(f"{name}={value}" for name, value in change.items()).replace(" ", "-")

    return pytest.mark.parametrize("change", changes, ids=describe)


def check_near_miss(graphs, kind, change, *size):
    speller_class, problems, spellings = kind
    speller = speller_class(0, s.plainest(problems) | s.plainest(spellings) | change)
    model = speller.build()
    graphs.agrees(model, speller.inputs(*size))


@misses(
    {"softmax": "over queries"},
    {"softmax": "over heads"},
    {"exposes": "weights"},
    {"exposes": "scores", "visible": "padding"},
    {"exposes": "q"},
    {"exposes": "k", "scale_at": "k"},
    {"visible": "fraction", "mask": "added", "fill": -3.0},
    {"visible": "fraction", "mask": "added"},
    {"visible": "fraction", "mask": "multiplied", "fill": -3.0},
    {"visible": "padding", "mask": "added", "fill": -2.0},
    {"visible": "causal", "mask": "added", "fill": -2.0},
    {"visible": "causal", "mask": "selected", "fill": 0.0},
    {"visible": "causal", "mask": "selected bias", "fill": 5.0},
    {"visible": "causal", "mask": "selected", "fill": -4.0, "scale_at": "masked scores"},
    {"visible": "padding of queries", "mask": "selected"},
    {"visible": "causal", "causal": "one ahead"},
    {"visible": "causal", "causal": "backwards"},
    {"visible": "causal", "causal": "window"},
    {"visible": "causal", "causal": "holed table"},
    {"scale_by": "per head"},
    {"scale_by": "negative", "visible": "causal"},
    {"scale_by": "capped", "visible": "causal"},
    {"shapes": "interleaved"},
    {"repeat": "round robin", "heads": (4, 2)},
    {"guard": "head mask"},
    {"guard": "transposed"},
    {"output": "heads first"},
    {"guard": "nan to one", "visible": "padding of queries", "mask": "selected", "fill": -np.inf},
)
def test_nearly_attention(graphs, change):
    check_near_miss(graphs, ATTENTION, change, 3, 67)


@misses(
    {"gamma": "scalar"},
    {"gamma": "one"},
    {"gamma": "rank 3"},
    {"gamma": "per position"},
    {"gamma": "per element"},
    {"axis": 1},
    {"axis": 0, "epsilon": 0.25},
    {"mean": "one too few"},
    {"square": "uncentred"},
    {"square": "fourth power"},
    {"root": "epsilon outside", "epsilon": 0.25},
    {"exposes": "mean"},
    {"exposes": "centred"},
    {"exposes": "variance"},
    {"exposes": "normed"},
)
def test_nearly_layer_norm(graphs, change):
    # The width equals the length here, so shapes alone do not tell the axes apart.
    check_near_miss(graphs, NORM, change)


@misses(
    {"erf": "wrong factor"},
    {"one": 1.01},
    {"half": "none"},
    {"gate_input": "other"},
    {"exposes": "curve"},
    {"exposes": "gate"},
    {"form": "tanh", "cubic_factor": 0.05},
    {"form": "tanh", "cubic_factor": 0.0},
    {"form": "tanh", "digits": 2},
    {"form": "tanh", "gate_input": "other"},
)
def test_nearly_gelu(graphs, change):
    check_near_miss(graphs, GELU, change)
