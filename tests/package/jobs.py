"""Work for an installed Ingot, with the answers of ONNX Runtime and PyTorch."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.e2e.oracles import assert_close, load_tokenizer, normal, pooled, unit

ROOT = Path(__file__).resolve().parents[2]
ENCODER, DECODER = "tiny/bert-opset11", "tiny/gpt2"
LINES = ["the mill", "The smith heats the iron", "rain", "a road and a river", "three days"]
QUERY = "the iron"
MASKED = "The capital of France is [MASK]."
# What transformers gives for the real model, greedily.
PROMPT, CONTINUATION = "Hello, my name is", " John. I'm a writer, and I'm"


def check_search(run, program, models, folder):
    (folder / "lines.txt").write_text("\n".join(LINES))
    printed = run(program, models / ENCODER, folder / "lines.txt", QUERY)
    *rows, query = unit(pooled(ROOT / "models" / ENCODER, [*LINES, QUERY]))
    best = sorted(zip(np.array(rows) @ query, LINES, strict=True), reverse=True)[:3]
    found = [line.split("\t") for line in printed.splitlines()]
    assert [text for _, text in found] == [text for _, text in best]
    assert [float(s) for s, _ in found] == pytest.approx([s for s, _ in best], abs=0.002)


def check_stream(run, program, models):
    case = json.loads((ROOT / "models" / DECODER / "greedy.json").read_text())[0]
    expected = load_tokenizer(ROOT / "models" / DECODER).decode(case["tokens"])
    assert run(program, models / DECODER, case["prompt"]).startswith(expected)


def write_product(folder):
    """A product of two inputs, which needs oneDNN. Gives the expected result."""
    graph = "g (float[9,7] a, float[7,5] b) => (float[9,5] c) { c = MatMul(a, b) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    onnx.save(model, folder / "product.onnx")
    a, b = normal(0, 9, 7), normal(1, 7, 5)
    np.savez(folder / "operands.npz", a=a, b=b)
    return a @ b


def check_command(outside, program):
    """BERT, GPT-2, and a graph that needs oneDNN."""
    models, folder = outside.models / "exported", outside.folder
    assert "paris" in outside(program, "fill-mask", models / "bert-base-uncased", MASKED)
    text = outside(program, "generate", models / "gpt2", PROMPT, "--max-tokens", 10)
    assert text == CONTINUATION + "\n"
    expected = write_product(folder)
    assert "oneDNN" in outside(program, "inspect", "product.onnx")
    outside(program, "run", "product.onnx", "-i", "operands.npz", "-o", "result.npz")
    assert_close(np.load(folder / "result.npz")["c"], expected)


MODULE_JOBS = """
import json, sys
import ingot, numpy
models, masked, prompt = sys.argv[1:]
[[best, *_]] = ingot.MaskFiller(f"{models}/bert-base-uncased").fill(masked)
text = ingot.Generator(f"{models}/gpt2").generate(prompt, max_tokens=10)
[product] = ingot.InferenceSession("product.onnx").run(None, dict(numpy.load("operands.npz")))
print(json.dumps([best.token, text, product.tolist()]))
"""


def check_module(outside, python):
    """The same through Python."""
    expected = write_product(outside.folder)
    printed = outside(python, "-c", MODULE_JOBS, outside.models / "exported", MASKED, PROMPT)
    word, text, product = json.loads(printed)
    assert (word, text) == ("paris", CONTINUATION)
    assert_close(product, expected)
