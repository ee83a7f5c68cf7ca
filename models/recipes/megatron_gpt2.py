"""A whole GPT-2 round Megatron's attention, with weights and references from transformers."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import layout, megatron, references
from .architectures import GPT2, POSITIONS, Architecture
from .layout import Tensors
from .megatron import HEADS, HIDDEN, LAYERS

ARCHITECTURE = Architecture(
    GPT2.model_class,
    GPT2.options | {"n_layer": LAYERS, "n_embd": HIDDEN, "n_head": HEADS},
    GPT2.tokenizer,
)


def named_weights(model: Any) -> Tensors:
    body = model.transformer
    modules = {"words": body.wte, "positions": body.wpe, f"norm.{LAYERS}": body.ln_f}
    for layer, block in enumerate(body.h):
        parts = {"norm": block.ln_1, "qkv": block.attn.c_attn, "dense": block.attn.c_proj}
        parts |= {"norm.second": block.ln_2, "up": block.mlp.c_fc, "down": block.mlp.c_proj}
        modules |= {f"{name}.{layer}": module for name, module in parts.items()}
    return {
        f"{prefix}.{name}": weight.numpy()
        for prefix, module in modules.items()
        for name, weight in module.named_parameters()
    }


def add_feed_forward(node: megatron.LayerBuilder, x: str, layer: int) -> str:
    up = node.linear(node.norm(x, f"second.{layer}"), f"up.{layer}")
    square = node("Add", 1.0, node("Mul", node("Mul", up, 0.044715), up))
    tanh = node("Tanh", node("Mul", node("Mul", up, (2 / np.pi) ** 0.5), square))
    gelu = node("Mul", node("Mul", up, 0.5), node("Add", 1.0, tanh))
    return node("Add", x, node.linear(gelu, f"down.{layer}"))


def build_graph(model: Any) -> onnx.ModelProto:
    node = megatron.builder_with(named_weights(model))
    ids = node.input("input_ids", ["batch", "sequence"], np.int64)
    positions = node.input("position_ids", ["batch", "sequence"], np.int64)
    node.input("attention_mask", ["batch", 1, POSITIONS, POSITIONS])
    node.output("logits", ["batch", "sequence", model.config.vocab_size])
    words = node("Gather", "words.weight", ids)
    x = node("Add", words, node("Gather", "positions.weight", positions))
    for layer in range(LAYERS):
        megatron.declare_past(node, layer)
        x = add_feed_forward(node, megatron.add_layer(node, x, layer), layer)
    node("MatMul", node.norm(x, LAYERS), node("Transpose", "words.weight"), output="logits")
    return node.model()


def data_set(model: Any, rng: Any, batch: int, past: int, new: int) -> Tensors:
    inputs = references.text_inputs(model.config, rng, [[1] * (past + new)] * batch, past)
    del inputs["token_type_ids"]
    tensors = references.with_outputs(model, inputs)
    for layer in range(LAYERS):
        for role, source in (("past", "past_key_values"), ("present", "present")):
            parts = [tensors[f"{source}.{layer}.{part}"] for part in ("key", "value")]
            tensors[f"{role}_{layer}"] = np.stack(parts)
    return tensors | {"attention_mask": np.tile(np.tri(POSITIONS), (batch, 1, 1, 1))}


def export(folder: Path) -> None:
    model = ARCHITECTURE.build("eager")
    rng = np.random.default_rng(0)
    sizes = [(1, 0, 7), (1, 7, 1), (2, 5, 4)]
    layout.save(folder, build_graph(model), [data_set(model, rng, *each) for each in sizes])
    references.save_companions(folder, ARCHITECTURE, model)
