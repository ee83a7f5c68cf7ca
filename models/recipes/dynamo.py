"""Exports through torch.onnx.export(dynamo=True), which need transformers 5."""

from pathlib import Path
from typing import Any

import onnx
import torch

from . import references
from .architectures import Architecture


class Flat(torch.nn.Module):
    """The model as a function from a list of tensors to a tuple of tensors."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, tensors: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        inputs = dict(zip(self.names, tensors, strict=True))
        return tuple(references.forward(self.model, inputs).values())


def free_axes(model: Any, position_ids: bool) -> dict[str, dict[int, Any]]:
    batch = torch.export.Dim("batch")
    if model.main_input_name == "pixel_values":
        return {"pixel_values": {0: batch}}
    longest = getattr(model.config, "max_position_embeddings", None)
    tokens = {0: batch, 1: torch.export.Dim("sequence", max=longest)}
    axes = dict.fromkeys(["input_ids", "attention_mask"], tokens)
    if not model.can_generate():
        has_types = getattr(model.config, "type_vocab_size", 0) > 1
        return axes | ({"token_type_ids": tokens} if has_types else {})
    axes["attention_mask"] = {0: batch, 1: torch.export.Dim.DYNAMIC}
    if position_ids:
        axes["position_ids"] = tokens
    past = {0: batch, 2: torch.export.Dim("past", max=longest)}
    return axes | dict.fromkeys(references.past_names(model.config), past)


def trace(model: Any, opset: int, position_ids: bool = True) -> onnx.ModelProto:
    axes = free_axes(model, position_ids)
    names = list(axes)
    # The last set has no size of 0 or 1, which the exporter would take for a constant.
    inputs = references.input_sets(model.config, names)[-1]
    example = {name: torch.tensor(value) for name, value in inputs.items()}
    program = torch.onnx.export(
        Flat(model, names).eval(),
        (list(example.values()),),
        input_names=names,
        output_names=list(references.forward(model, example)),
        dynamic_shapes=(list(axes.values()),),
        opset_version=opset,
        dynamo=True,
        verbose=False,
    )
    return program.model_proto


def export(
    folder: Path,
    architecture: Architecture,
    opset: int,
    attention: str = "sdpa",
    position_ids: bool = True,
) -> None:
    model = architecture.build(attention)
    references.save(folder, trace(model, opset, position_ids), architecture, model)
