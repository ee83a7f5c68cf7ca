"""Megatron's GPT-2 layers with a stacked past, built node by node, and the same in PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from . import layout
from .builder import Builder
from .layout import Tensors

LAYERS, HEADS, HEAD_SIZE, MAX_LENGTH = 2, 3, 8, 12
HIDDEN = HEADS * HEAD_SIZE
MASKED_SCORE = 10000.0


def seeded_weights(rng: Any) -> Tensors:
    weights = {}
    for layer in range(LAYERS):
        for name, width in (("qkv", 3 * HIDDEN), ("dense", HIDDEN)):
            weights[f"{name}.{layer}.weight"] = rng.normal(0, 0.25, (HIDDEN, width))
            weights[f"{name}.{layer}.bias"] = rng.normal(0, 0.2, width)
    for layer in range(LAYERS + 1):
        weights[f"norm.{layer}.weight"] = rng.normal(1, 0.2, HIDDEN)
        weights[f"norm.{layer}.bias"] = rng.normal(0, 0.2, HIDDEN)
    return {name: value.astype(np.float32) for name, value in weights.items()}


class LayerBuilder(Builder):
    def norm(self, x: str, layer: int | str, output: str = "") -> str:
        weights = (f"norm.{layer}.weight", f"norm.{layer}.bias")
        return self("LayerNormalization", x, *weights, output=output, axis=-1, epsilon=1e-5)

    def linear(self, x: str, name: str) -> str:
        return self("Add", self("MatMul", x, f"{name}.weight"), f"{name}.bias")


def add_layer(node: LayerBuilder, x: str, layer: int) -> str:
    normed = node.norm(x, layer)
    projected = node.linear(normed, f"qkv.{layer}")
    parts = node.several([f"{p}.{layer}" for p in "qkv"], "Split", projected, [HIDDEN] * 3, axis=2)
    q, k, v = (
        node("Transpose", node("Reshape", part, [0, 0, HEADS, HEAD_SIZE]), perm=[0, 2, 1, 3])
        for part in parts
    )

    halves = [f"past_key.{layer}", f"past_value.{layer}"]
    past_k, past_v = node.several(halves, "Split", f"past_{layer}", [1, 1], axis=0)
    k = node("Concat", node("Squeeze", past_k, [0]), k, axis=-2)
    v = node("Concat", node("Squeeze", past_v, [0]), v, axis=-2)
    stacked = [node("Unsqueeze", part, [0]) for part in (k, v)]
    node("Concat", *stacked, axis=0, output=f"present_{layer}")

    root = float(HEAD_SIZE**0.25)
    k_transposed = node("Transpose", k, perm=[0, 1, 3, 2])
    scores = node("MatMul", node("Div", q, root), node("Div", k_transposed, root))

    total = node("Gather", node("Shape", scores), 3, axis=0)
    new = node("Gather", node("Shape", normed), 1, axis=0)
    start, end = node("Unsqueeze", node("Sub", total, new), [0]), node("Unsqueeze", total, [0])
    rows = node("Slice", "attention_mask", start, end, [2], [1])
    mask = node("Slice", rows, [0], end, [3], [1])
    penalty = node("Mul", node("Sub", 1.0, mask), MASKED_SCORE)
    weights = node("Softmax", node("Sub", node("Mul", scores, mask), penalty), axis=3)

    context = node("Transpose", node("MatMul", weights, v), perm=[0, 2, 1, 3])
    return node("Add", x, node.linear(node("Reshape", context, [0, 0, HIDDEN]), f"dense.{layer}"))


def builder_with(weights: Tensors) -> LayerBuilder:
    node = LayerBuilder(opset=17)
    for name, value in weights.items():
        node.constant(value, name)
    return node


def declare_past(node: Builder, layer: int) -> None:
    node.input(f"past_{layer}", [2, "batch", HEADS, "past", HEAD_SIZE])
    node.output(f"present_{layer}", [2, "batch", HEADS, "total", HEAD_SIZE])


def build_graph(weights: Tensors) -> onnx.ModelProto:
    node = builder_with(weights)
    x = node.input("hidden_states", ["batch", "sequence", HIDDEN])
    node.input("attention_mask", ["batch", 1, MAX_LENGTH, MAX_LENGTH])
    node.output("output", ["batch", "sequence", HIDDEN])
    for layer in range(LAYERS):
        declare_past(node, layer)
        x = add_layer(node, x, layer)
    node.norm(x, LAYERS, output="output")
    return node.model()


def with_outputs(weights: Tensors, inputs: Tensors) -> Tensors:
    given = {name: torch.tensor(value) for name, value in (weights | inputs).items()}

    def norm(x: torch.Tensor, layer: int) -> torch.Tensor:
        name = f"norm.{layer}"
        return torch.layer_norm(x, [HIDDEN], given[f"{name}.weight"], given[f"{name}.bias"])

    def linear(x: torch.Tensor, name: str) -> torch.Tensor:
        return x @ given[f"{name}.weight"] + given[f"{name}.bias"]

    x, results = given["hidden_states"], dict(inputs)
    for layer in range(LAYERS):
        projected = linear(norm(x, layer), f"qkv.{layer}")
        qkv = projected.unflatten(2, (3, HEADS, HEAD_SIZE)).permute(2, 0, 3, 1, 4)
        present = torch.cat([given[f"past_{layer}"], qkv[1:]], dim=3)
        results[f"present_{layer}"] = present.numpy()
        total = present.shape[3]
        visible = given["attention_mask"][:, :, total - x.shape[1] : total, :total] == 1
        scores = torch.where(visible, qkv[0] @ present[0].mT / HEAD_SIZE**0.5, -MASKED_SCORE)
        context = (scores.softmax(3) @ present[1]).transpose(1, 2).flatten(2)
        x = x + linear(context, f"dense.{layer}")
    return results | {"output": norm(x, LAYERS).numpy()}


def seeded_inputs(rng: Any, batch: int, past: int, new: int) -> Tensors:
    past_shape = (2, batch, HEADS, past, HEAD_SIZE)
    return {
        "hidden_states": rng.standard_normal((batch, new, HIDDEN), np.float32),
        "attention_mask": np.tile(np.tri(MAX_LENGTH, dtype=np.float32), (batch, 1, 1, 1)),
    } | {f"past_{i}": rng.standard_normal(past_shape, np.float32) for i in range(LAYERS)}


def export(folder: Path) -> None:
    rng = np.random.default_rng(0)
    weights = seeded_weights(rng)
    prompt = seeded_inputs(rng, batch=1, past=0, new=7)
    one_step = seeded_inputs(rng, batch=2, past=7, new=1)
    several_tokens = seeded_inputs(rng, batch=2, past=5, new=4)
    several_tokens["attention_mask"][1, :, :, :2] = 0
    # Masked scores are replaced, so this row averages every value, later ones included.
    masked_row = seeded_inputs(rng, batch=2, past=2, new=4)
    masked_row["attention_mask"][0, :, 3, :] = 0
    inputs = [prompt, one_step, several_tokens, masked_row]
    layout.save(folder, build_graph(weights), [with_outputs(weights, each) for each in inputs])
