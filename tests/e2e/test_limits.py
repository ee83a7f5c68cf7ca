"""A size that one plan happens to assume is not a limit of the model, and data is not a size."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from recipes.builder import Builder

from .oracles import EXACT, TINY, OnnxRuntime

LONG = "the mill and the river " * 4
END = np.iinfo(np.int64).max


def cut_output(folder, output, start, end, axis, replace):
    """Slices an output, either in its place or as one more."""
    model = onnx.load(folder / "model.onnx")
    source, result = (f"{output}.whole", output) if replace else (output, f"{output}.part")
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [source if name == output else name for name in names]
    bounds = {f"{result}.{i}": np.array([x]) for i, x in enumerate([start, end, axis])}
    model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in bounds.items())
    model.graph.node.append(helper.make_node("Slice", [source, *bounds], [result]))
    if not replace:
        model.graph.output.append(helper.make_tensor_value_info(result, 1, [None] * 3))
    onnx.save(model, folder / "model.onnx")


@pytest.mark.parametrize("prompt", ["the mill", LONG])
@pytest.mark.parametrize(
    ("name", "cut"),
    [
        ("llama", ("present.0.key", -15, END, 2, True)),
        ("gpt2-no-past", ("logits", -2, END, 1, False)),
    ],
)
def test_generation_outlasts_the_cache(run_model, tiny_copy, name, cut, prompt):
    folder = tiny_copy(name)
    arguments = [folder, prompt, "--max-tokens", 20, "--ignore-eos", "--json", *EXACT]
    expected = run_model.json("generate", *arguments)
    cut_output(folder, *cut)
    assert run_model.json("generate", *arguments) == expected


def test_another_output_does_not_cut_texts(run_model, tiny_copy):
    folder = tiny_copy("bert-opset11")
    expected = run_model.json("embed", folder, LONG)
    cut_output(folder, "last_hidden_state", 0, 8, 1, False)
    assert run_model.json("embed", folder, LONG) == expected


def test_a_quantised_file_does_not_feel_its_batch(run_model):
    prompts = [LONG[i % 7 : 60 + i % 31] for i in range(256)]
    arguments = ["generate", TINY / "gpt2-quantised", *prompts, "--json", "--max-tokens", 12]
    arguments += ["--temperature", 1, "--seed", 1, "--ignore-eos", "--batch-size"]
    assert run_model.json_lines(*arguments, 256) == run_model.json_lines(*arguments, 1)


def test_an_encoder_does_not_generate(run_model):
    run_model.refuses("generate", TINY / "bert", "the mill", cause=["not causal", "fill-mask"])


def test_a_negative_token_id_is_refused(graphs):
    inputs = OnnxRuntime(TINY / "bert").text_inputs([[5, -1, 6]])
    graphs.refuses(TINY / "bert", inputs, naming=["input_ids", "-1"])


def test_integers_that_are_data(graphs):
    node = Builder(18)
    ids = node.input("ids", ["n"], np.int64)
    for name in ("flags", "least", "hashes"):
        node.output(name, [None], np.int64)
    flags = node("Cast", node("Cast", ids, to=9), to=7)
    node("Gather", np.array([10, 20]), flags, output="flags")
    tail = node("Slice", ids, np.array([3]), np.array([END]))
    node("Min", node("Shape", tail), np.array([END]), output="least")
    counts = node("Range", np.array(0), node("Size", ids), np.array(1))
    factor = np.array(1103515245)
    node("Mul", node("Mul", node("Mul", counts, factor), factor), factor, output="hashes")
    graphs.agrees(node.model(), {"ids": np.array([5, 0, 7, 0, 1])})
