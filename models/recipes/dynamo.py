"""Exports through torch.onnx.export(dynamo=True), which need transformers 5."""

from pathlib import Path
from typing import Any

import torch

from . import references
from .architectures import POSITIONS, Architecture


class Flat(torch.nn.Module):
    """The model as a function from a list of tensors to a tuple of tensors."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, tensors: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        inputs = dict(zip(self.names, tensors, strict=True))
        return tuple(references.forward(self.model, inputs).values())


def export(
    folder: Path,
    architecture: Architecture,
    opset: int,
    attention: str = "sdpa",
    position_ids: bool = True,
) -> None:
    model = architecture.build(attention)
    batch = torch.export.Dim("batch")
    tokens = {0: batch, 1: torch.export.Dim("sequence", max=POSITIONS)}
    if model.can_generate():
        past = {0: batch, 2: torch.export.Dim("past", max=POSITIONS)}
        total = {0: batch, 1: torch.export.Dim.DYNAMIC}
        axes = {"input_ids": tokens, "attention_mask": total}
        if position_ids:
            axes["position_ids"] = tokens
        axes |= dict.fromkeys(references.past_names(model.config), past)
    else:
        axes = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], tokens)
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
    references.save(folder, program.model_proto, architecture, model)
