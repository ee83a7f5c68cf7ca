"""Valid files with unusual shapes, versions and optional parts load, and run as written."""

import numpy as np
import onnx
import pytest
from recipes import layout
from recipes.builder import Builder

from .oracles import TINY, OnnxRuntime, normal

IDS = np.random.default_rng(0).integers(5, 300, (2, 5))


def load(name):
    return onnx.load(TINY / name / "model.onnx")


def rename_dimensions(model, new_name):
    for value in [*model.graph.input, *model.graph.output]:
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
            if dimension.dim_param:
                dimension.dim_param = new_name(value.name, axis)


NAMINGS = {
    "one dimension under two names": lambda name, axis: f"{name}_{axis}",
    "two dimensions under one name": lambda name, axis: "size",
    "no names": lambda name, axis: "",
}


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_dimension_names_are_only_hints(graphs, name, naming):
    oracle, model = OnnxRuntime(TINY / name), load(name)
    inputs = oracle.text_inputs(IDS)
    if name == "gpt2":
        inputs = oracle.text_inputs(IDS[:, :3], np.ones((2, 8)), oracle(inputs))
    rename_dimensions(model, NAMINGS[naming])
    graphs.agrees(model, inputs, oracle(inputs))


def test_one_dimension_under_two_names_still_fuses(graphs):
    model = load("bert")
    rename_dimensions(model, NAMINGS["one dimension under two names"])
    graphs.fuses_attention(model, 2)


def test_a_newer_ir_version_and_unused_domains(graphs):
    oracle, model = OnnxRuntime(TINY / "bert"), load("bert")
    model.ir_version = onnx.IR_VERSION + 1
    for domain, version in [("ai.onnx.ml", 3), ("com.microsoft", 1), ("org.example", 1000)]:
        model.opset_import.append(onnx.helper.make_opsetid(domain, version))
    inputs = oracle.text_inputs(IDS)
    graphs.agrees(model, inputs, oracle(inputs))


@pytest.mark.parametrize(
    ("name", "shared"),
    [("gpt2", "position_ids"), ("llama", "position_ids"), ("bert", "token_type_ids")],
)
def test_an_input_of_batch_1_beside_a_batch_of_2(graphs, name, shared):
    inputs = OnnxRuntime(TINY / name).text_inputs(IDS)
    inputs[shared] = np.array([[1, 0, 1, 1, 0]] if name == "bert" else [[3, 4, 5, 9, 10]])
    graphs.agrees(TINY / name, inputs)


def test_rotary_tables_of_batch_1_broadcast(graphs):
    node = Builder(23)
    x = node.input("x", ["batch", 2, "sequence", 8])
    tables = [node.input(name, [1, "sequence", 4]) for name in ("cos", "sin")]
    node.output(node("RotaryEmbedding", x, *tables, output="y"), ["batch", 2, "sequence", 8])
    angles = normal(0, 1, 5, 4)
    inputs = {"x": normal(1, 3, 2, 5, 8), "cos": np.cos(angles), "sin": np.sin(angles)}
    oracle = OnnxRuntime(node.model())
    rows = [oracle(inputs | {"x": row[None]})["y"] for row in inputs["x"]]
    graphs.agrees(node.model(), inputs, {"y": np.concatenate(rows)})


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("turned", [2, 6, 20])
def test_rotary_positions_are_one_operator(graphs, interleaved, turned):
    node = Builder(23)
    x = node.input("x", [1, 2, "sequence", 20])
    tables = [node.input(name, [1, "sequence", turned // 2]) for name in ("cos", "sin")]
    how = {"interleaved": interleaved, "rotary_embedding_dim": turned}
    node.output(node("RotaryEmbedding", x, *tables, output="y", **how), [1, 2, "sequence", 20])
    angles = normal(0, 1, 5, turned // 2)
    inputs = {"x": normal(1, 1, 2, 5, 20), "cos": np.cos(angles), "sin": np.sin(angles)}
    graphs.agrees(node.model(), inputs)
    assert graphs.operators(node.model())["Rotary"] == 1


def test_present_outputs_without_past_inputs(graphs):
    merged = load("gpt2-merged")
    branches = {attribute.name: attribute.g for attribute in merged.graph.node[0].attribute}
    first = branches["else_branch"]
    used = {name for node in first.node for name in node.input}
    first.input.extend(value for value in merged.graph.input if value.name in used)
    first.initializer.extend(value for value in merged.graph.initializer if value.name in used)
    model = onnx.helper.make_model(
        first, opset_imports=merged.opset_import, ir_version=merged.ir_version
    )
    assert "present.0.key" in layout.output_names(model)
    assert "past_key_values.0.key" not in layout.input_names(model)
    graphs.agrees(model, OnnxRuntime(model).text_inputs(IDS))
    graphs.fuses_attention(model, 2)


@pytest.mark.parametrize("past", [None, 0, 3], ids=["no past", "empty past", "filled past"])
def test_optional_past_of_the_attention_operator(graphs, past):
    node = Builder(23)
    inputs = {name: normal(ord(name), 2, 2, 4, 8) for name in "qkv"}
    if past is not None:
        inputs |= {f"past_{name}": normal(ord(name) + 1, 2, 2, past, 8) for name in "kv"}
    for name in inputs:
        node.input(name, ["batch", 2, f"{name}_length", 8])
    operands = ["q", "k", "v", "", *list(inputs)[3:]]
    for name in node.several(["y", "present_k", "present_v"], "Attention", *operands, is_causal=1):
        node.output(name, ["batch", 2, None, 8])
    graphs.agrees(node.model(), inputs)


@pytest.mark.parametrize("op", ["Softmax", "Erf", "ReduceMean", "Transpose", "MatMul"])
def test_an_intermediate_of_a_real_graph_is_also_an_output(graphs, op):
    model = onnx.shape_inference.infer_shapes(load("bert-opset11"), data_prop=True)
    names = {node.output[0] for node in model.graph.node if node.op_type == op}
    model.graph.output.extend(value for value in model.graph.value_info if value.name in names)
    assert len(model.graph.output) == 1 + len(names)
    graphs.agrees(model, OnnxRuntime(model).text_inputs(IDS, [[1] * 5, [1, 1, 1, 0, 0]]))


def test_a_local_function(graphs):
    body = Builder()
    body("Mul", "x", body("Sigmoid", "x"), output="y")
    node = Builder()
    inner = node("Gate", node.input("x", ["rows", 6]), domain="local")
    node.output(node("Gate", inner, domain="local"), ["rows", 6])
    model = node.model()
    opsets = [onnx.helper.make_opsetid("", 18)]
    model.functions.append(
        onnx.helper.make_function("local", "Gate", ["x"], ["y"], body.graph.node, opsets)
    )
    graphs.agrees(model, {"x": normal(0, 3, 6)})


@pytest.mark.parametrize("rows", [4, "rows"])
@pytest.mark.parametrize("row", [0, 2, -1])
@pytest.mark.parametrize("addend", [[], [4], [4, 1], [4, 4]])
def test_one_row_of_each_sequence_is_computed_as_if_all_were(graphs, rows, row, addend):
    random = np.random.default_rng(0)
    graph = Builder()
    x = graph("Add", graph.input("x", ["batch", rows, 4]), random.normal(size=addend))
    x = graph("Relu", graph("MatMul", x, random.normal(size=(4, 6))))
    graph.output(graph("Gather", x, np.int64(row), axis=1), ["batch", 6])
    for batch in [1, 3]:
        graphs.agrees(graph.model(), {"x": random.normal(size=(batch, 4, 4)).astype(np.float32)})
