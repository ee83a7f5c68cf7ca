"""Seeded inputs for a model, and what PyTorch makes of them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers

from . import layout
from .architectures import Architecture
from .layout import Tensors

PROMPTS = ["The smith heats the iron", "A", "It rained for three days, and the road"]
NEW_TOKENS = 16
FIRST_ORDINARY_TOKEN = 5


def past_names(config: Any) -> list[str]:
    layers = range(config.num_hidden_layers)
    return [f"past_key_values.{layer}.{part}" for layer in layers for part in ("key", "value")]


def present_names(config: Any) -> list[str]:
    return [name.replace("past_key_values", "present") for name in past_names(config)]


def text_inputs(config: Any, rng: Any, mask: list[list[int]], past: int = 0) -> Tensors:
    """Every input that a text model may have. `mask` covers the past and the new tokens."""
    visible = np.array(mask, np.int64)
    batch, total = visible.shape
    ids = rng.integers(FIRST_ORDINARY_TOKEN, config.vocab_size, (batch, total))
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    past_shape = (batch, heads, past, config.hidden_size // config.num_attention_heads)
    return {
        "input_ids": np.where(visible, ids, config.pad_token_id or 0)[:, past:],
        "attention_mask": visible,
        "token_type_ids": visible * (np.arange(total) >= total // 2),
        "position_ids": np.maximum(visible.cumsum(1) - 1, 0)[:, past:],
    } | {name: rng.standard_normal(past_shape, np.float32) for name in past_names(config)}


def input_sets(config: Any, names: list[str], seed: int = 0) -> list[Tensors]:
    """Batch 1, a padded batch and, with a past, one step and then several tokens after it."""
    rng = np.random.default_rng(seed)
    if names == ["pixel_values"]:
        image = (config.num_channels, config.image_size, config.image_size)
        return [{names[0]: rng.standard_normal((batch, *image), np.float32)} for batch in (1, 3)]
    sets = [
        text_inputs(config, rng, [[1] * 7]),
        text_inputs(config, rng, [[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]]),
    ]
    if past_names(config)[0] in names:
        sets.append(text_inputs(config, rng, [[1] * 6], past=5))
        sets.append(text_inputs(config, rng, [[1] * 5, [0, 0, 1, 1, 1]], past=3))
    return [{name: tensors[name] for name in names} for tensors in sets]


def forward(model: Any, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Call a transformers model with flat tensors, under the exported graphs' names."""
    arguments: dict[str, Any] = dict(inputs)
    past = [arguments.pop(name) for name in past_names(model.config) if name in inputs]
    if past:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        arguments |= {"past_key_values": cache, "use_cache": True}
    result = model(**arguments)
    main = "logits" if "logits" in result else "last_hidden_state"
    outputs = {main: result[main]}
    if past:
        present = [part for layer in cache.layers for part in (layer.keys, layer.values)]
        outputs |= dict(zip(present_names(model.config), present, strict=True))
    return outputs


def with_outputs(model: Any, inputs: Tensors) -> Tensors:
    outputs = forward(model, {name: torch.tensor(value) for name, value in inputs.items()})
    return inputs | {name: value.numpy() for name, value in outputs.items()}


def greedy_continuations(model: Any, tokenizer: Any) -> list[dict[str, Any]]:
    """Without a cache, and without stopping at the end of the text."""
    results = []
    for prompt in PROMPTS:
        ids = tokenizer.encode(prompt).ids
        for _ in range(NEW_TOKENS):
            best = model(torch.tensor([ids])).logits[0, -1].topk(2)
            if best.values[0] - best.values[1] < 1e-3:
                raise ValueError(f"rounding could change the continuation of {prompt!r}")
            ids.append(int(best.indices[0]))
        results.append({"prompt": prompt, "tokens": ids[-NEW_TOKENS:]})
    return results


def save_companions(folder: Path, architecture: Architecture, model: Any) -> None:
    """config.json, tokenizer.json and, for a decoder, PyTorch's tokens in greedy.json."""
    (folder / "config.json").write_text(model.config.to_json_string())
    if architecture.tokenizer is None:
        return
    tokenizer = architecture.tokenizer()
    (folder / "tokenizer.json").write_text(tokenizer.to_str() + "\n")
    if model.can_generate() and tokenizer.token_to_id("<|endoftext|>") is not None:
        lines = ",\n".join(map(json.dumps, greedy_continuations(model, tokenizer)))
        (folder / "greedy.json").write_text(f"[\n{lines}\n]\n")


def save(folder: Path, graph: onnx.ModelProto, architecture: Architecture, model: Any) -> None:
    inputs = input_sets(model.config, layout.input_names(graph))
    layout.save(folder, graph, [with_outputs(model, tensors) for tensors in inputs])
    save_companions(folder, architecture, model)
