"""`run --dump`, `compare --layers` and `inspect --dot` show the inside under the file's names."""

import re

import numpy as np
import onnx
import pytest
from recipes import layout

from .record_all import TINY

ENCODER = TINY / "bert-opset11"
TEXT = "The river runs past the old mill."


@pytest.fixture
def run(run_model, tmp_path):
    def run(model, inputs, *options):
        np.savez(tmp_path / "in.npz", **inputs)
        run_model("run", model, "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz", *options)
        return dict(np.load(tmp_path / "out.npz"))

    return run


def inputs_of(folder, data_set=-1):
    tensors = layout.load_data_sets(folder)[data_set]
    return {name: tensors[name] for name in layout.input_names(onnx.load(folder / "model.onnx"))}


def from_onnx_runtime(folder, inputs, names):
    model = onnx.load(folder / "model.onnx")
    outputs = layout.output_names(model)
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in outputs)
    return dict(zip(names, layout.unoptimised_session(model).run(names, inputs), strict=True))


@pytest.mark.parametrize(
    "name", ["bert-opset11", "bert-dynamo23", "bert-optimised", "gpt2", "llama", "vit", "megatron"]
)
def test_every_inner_tensor_is_onnx_runtimes(run_model, run, tmp_path, name):
    inputs = inputs_of(TINY / name)
    found = run(TINY / name, inputs, "--dump", "*", "--precision", "exact")
    nodes = onnx.load(TINY / name / "model.onnx").graph.node
    assert {node.output[0] for node in nodes if node.op_type in ("Softmax", "Tanh")} <= set(found)
    expected = from_onnx_runtime(TINY / name, inputs, list(found))
    for key, value in expected.items():
        assert (found[key].dtype, found[key].shape) == (value.dtype, value.shape), key
        # Without the huge values of masks, which would excuse any error.
        size = np.abs(value.astype(np.float64))
        bound = 1e-4 * size[size < 1e3].max(initial=0)
        np.testing.assert_allclose(found[key], value, rtol=1e-6, atol=bound, err_msg=key)
    np.savez(tmp_path / "expected.npz", **inputs | expected)
    run_model("check", TINY / name, "--expect", tmp_path / "expected.npz")


@pytest.mark.parametrize("name", ["bert-opset11", "llama", "gpt2-merged", "bert-fp16"])
def test_dumping_changes_neither_the_plan_nor_a_tensor(run, name):
    inputs = inputs_of(TINY / name)
    plain, everything = (run(TINY / name, inputs, *dump) for dump in ([], ["--dump", "*"]))
    inner = [key for key in everything if key not in plain]
    some = np.random.default_rng(0).choice(inner, 5).tolist()
    few = run(TINY / name, inputs, *(word for key in some for word in ("--dump", key)))
    assert set(few) >= set(plain) | set(some)
    for key, value in (few | plain).items():
        assert everything[key].tobytes() == value.tobytes(), key


def test_patterns_functions_and_constants(run_model, run, tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["": 18, "local": 1]> g (float[2] x) => (float[2] y) {
            [weight] w = Constant<value = float[2] {1, 2}>()
            [first] a = local.twice(x)  [second] b = local.twice(a)  [last] y = Mul(b, w) }
        <domain: "local", opset_import: ["": 18]> twice (p) => (q) {
            [add] s = Add(p, p)  [flip] q = Neg(s) }"""
    )
    onnx.save(model, tmp_path / "model.onnx")
    inputs = {"x": np.float32([1, 3])}
    found = {key: value.tolist() for key, value in run(tmp_path, inputs, "--dump", "*/s").items()}
    assert found == {"first/s": [2, 6], "second/s": [-4, -12], "y": [4, 24]}
    assert list(run(tmp_path, inputs, "--dump", "second", "--dump", "w")) == ["w", "b", "y"]
    assert "w" not in run(tmp_path, inputs, "--dump", "*")
    run_model.refuses("run", tmp_path, "-i", tmp_path / "in.npz", "--dump", "z*", naming=['"z*"'])
    for command in [["run"], ["compare", "--layers"], ["check", "--record", tmp_path / "r.npz"]]:
        given = [tmp_path, "-i", tmp_path / "in.npz", "--dump", "second", "--dump", "z*"]
        run_model.refuses(*command, *given, naming=['"z*"'])


def test_layer_errors_are_those_of_the_dumped_tensors(run_model, run, tmp_path):
    inputs = inputs_of(ENCODER)
    high = run(ENCODER, inputs, "--dump", "*")
    exact = run(ENCODER, inputs, "--dump", "*", "--precision", "exact", "--no-fusion")
    rows = run_model.json_lines("compare", ENCODER, "--layers", "-i", tmp_path / "in.npz", "--json")
    assert rows[-1]["tensor"] == "last_hidden_state"
    assert not [row for row in rows if row["operator"] in ("Softmax", "Erf") or row["differs"]]
    for row in rows:
        found, expected = (each[row["tensor"]].astype(np.float64) for each in (high, exact))
        error = np.linalg.norm(found - expected) / max(np.linalg.norm(expected), 1e-30)
        assert row["high"] == pytest.approx(error, rel=1e-4)


@pytest.mark.parametrize("name", ["bert-opset11", "llama", "gpt2-merged"])
def test_layers_of_a_text_use_each_levels_arithmetic(run_model, name):
    texts = [TEXT, "", "a", TEXT * 40]
    last = run_model.json_lines("compare", TINY / name, *texts, "--layers", "--json")[-1]
    assert last["exact"] < 1e-5 < last["high"] < last["fast"] / 10


@pytest.mark.parametrize("name", ["gpt2", "llama", "bert-opset11", "gpt2-dynamo18"])
def test_layers_hold_each_attentions_result(run_model, name):
    """Only a view of the second product names it, and fusion changes that view's shape."""
    rows = run_model.json_lines("compare", TINY / name, TEXT, "--layers", "--json")
    nodes = onnx.load(TINY / name / "model.onnx").graph.node
    shown = {row["tensor"] for row in rows}
    passes_on = ("IsNaN", "Where", "Cast", "Transpose", "Reshape")
    for softmax in (node for node in nodes if node.op_type == "Softmax"):
        weights, results = set(softmax.output), set()
        for node in nodes:
            if node.op_type in passes_on and weights & set(node.input):
                weights.update(node.output)
            elif (node.op_type == "MatMul" and weights & set(node.input)) or (
                node.op_type in passes_on and node.input[0] in results
            ):
                results.update(node.output)
        assert len(results & shown) == 1


def test_a_change_below_the_limit_is_still_found(run_model, changeable):
    node = "/encoder/layer.1/intermediate/dense/MatMul"
    changed = changeable(ENCODER.name).change_weight(node, 1e-5)
    result = run_model("compare", changed, TEXT, "--layers", "--against", ENCODER)
    assert f'first error, within the limit: node "{node}"' in result.stdout


def test_a_drawing_has_the_graph_before_and_after_fusion(run_model):
    drawing = run_model("inspect", ENCODER, "--dot").stdout
    _, before, after = re.split(r"subgraph cluster_\w+", drawing)
    assert (before.count('"Softmax\\n'), before.count('"Attention\\n')) == (2, 0)
    assert (after.count('"Softmax\\n'), after.count('"Attention\\n')) == (0, 2)
    declared = [
        set(re.findall(r"^ +(\w+) \[label", part, re.MULTILINE)) for part in (before, after)
    ]
    assert not declared[0] & declared[1]
    for part, nodes in zip((before, after), declared, strict=True):
        assert {end for edge in re.findall(r"(\w+) -> (\w+)", part) for end in edge} == nodes
    assert "cluster_after" not in run_model("inspect", ENCODER, "--dot", "--no-fusion").stdout
