"""Exports through Optimum, which traces with TorchScript and needs transformers 4."""

import copy
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from . import layout, references
from .architectures import BERT_FEATURES, GPT2, POSITIONS, Architecture


def trace(model: Any, task: str, opset: int | None = None, **options: Any) -> onnx.ModelProto:
    # Imported here, so that the other recipes work under transformers 5.
    from optimum.exporters.onnx import export
    from optimum.exporters.tasks import TasksManager

    config = TasksManager.get_exporter_config_constructor(
        "onnx", model, task, library_name="transformers"
    )(model.config, **options)
    if hasattr(config, "with_behavior"):
        config = config.with_behavior("encoder")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        shapes = {"width": 12, "height": 12}
        dtype = options.get("float_dtype")
        export(copy.deepcopy(model), config, path, opset, input_shapes=shapes, dtype=dtype)
        return onnx.load(path)


def trace_with_past(model: Any, opset: int | None = None, **options: Any) -> onnx.ModelProto:
    return trace(model, "text-generation-with-past", opset, use_past_in_inputs=True, **options)


def export(folder: Path, architecture: Architecture, opset: int, attention: str) -> None:
    """For the task that the model's class does."""
    model = architecture.build(attention)
    if model.can_generate():
        graph = trace_with_past(model, opset)
    else:
        heads = {"ImageClassification": "image-classification"}
        heads |= {"SequenceClassification": "text-classification", "MaskedLM": "fill-mask"}
        head = architecture.model_class.partition("For")[2]
        graph = trace(model, heads.get(head, "feature-extraction"), opset)
    references.save(folder, graph, architecture, model)


class Layers(torch.nn.Module):
    """BERT without its outermost module, whose attributes the export of functions cannot take."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.embeddings, self.encoder = model.embeddings, model.encoder

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        bias = (1.0 - mask[:, None, None].float()) * torch.finfo(torch.float32).min
        return self.encoder(self.embeddings(ids, types), bias)[0]


def with_functions(folder: Path) -> None:
    """Each layer, and the attention inside it, is a call of a local function."""
    model = BERT_FEATURES.build("eager")
    layer = model.encoder.layer[0]
    names = ["input_ids", "attention_mask", "token_type_ids"]
    example = references.input_sets(model.config, names)[-1]
    path = folder / "model.onnx"
    torch.onnx.export(
        Layers(model).eval(),
        tuple(map(torch.tensor, example.values())),
        path,
        input_names=names,
        output_names=["last_hidden_state"],
        dynamic_axes={name: {0: "batch", 1: "sequence"} for name in [*names, "last_hidden_state"]},
        opset_version=17,
        dynamo=False,
        export_modules_as_functions={type(layer), type(layer.attention.self)},
    )
    graph = onnx.load(path)
    # An output that comes from a function loses its name.
    graph.graph.node[-1].output[0] = graph.graph.output[0].name = "last_hidden_state"
    references.save(folder, graph, BERT_FEATURES, model)


def plain(folder: Path, architecture: Architecture, task: str, attention: str = "sdpa") -> None:
    model = architecture.build(attention)
    references.save(folder, trace(model, task), architecture, model)


def with_past(folder: Path, architecture: Architecture, attention: str = "sdpa") -> None:
    model = architecture.build(attention)
    references.save(folder, trace_with_past(model), architecture, model)


def sentence_encoder(folder: Path) -> None:
    """Opset 11 has no LayerNormalization. The files beside it are sentence-transformers'."""
    model = BERT_FEATURES.build("eager")
    references.save(folder, trace(model, "feature-extraction", opset=11), BERT_FEATURES, model)
    modules = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")]
    layout.write_json(
        folder / "modules.json",
        [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for i, (path, kind) in enumerate(modules)
        ],
    )
    layout.write_json(
        folder / "1_Pooling/config.json",
        {
            "word_embedding_dimension": model.config.hidden_size,
            "pooling_mode_cls_token": False,
            "pooling_mode_mean_tokens": True,
            "pooling_mode_max_tokens": False,
            "pooling_mode_mean_sqrt_len_tokens": False,
        },
    )
    # Below the number of positions, as in real models, so that tests can tell which limit is used.
    layout.write_json(
        folder / "sentence_bert_config.json",
        {"max_seq_length": POSITIONS * 3 // 4, "do_lower_case": False},
    )


def half_precision(folder: Path, architecture: Architecture = BERT_FEATURES) -> None:
    """The references are computed in f32 from the rounded weights."""
    model = architecture.build("sdpa").half()
    if model.can_generate():
        graph = trace_with_past(model, float_dtype="fp16")
    else:
        graph = trace(model, "feature-extraction", float_dtype="fp16")
    references.save(folder, graph, architecture, model.float())


def merged_decoder(folder: Path, architecture: Architecture = GPT2) -> None:
    """An `If` on `use_cache_branch` chooses between a graph without a past and one with."""
    from optimum.onnx import merge_decoders

    model = architecture.build("sdpa")
    later = trace_with_past(model)
    inputs = references.input_sets(model.config, layout.input_names(later))
    with tempfile.TemporaryDirectory() as scratch:
        first = trace(model, "text-generation-with-past")
        graph = merge_decoders(first, later, save_path=Path(scratch) / "model.onnx")
    first_past = references.past_names(model.config)[0]
    data_sets = [
        references.with_outputs(model, tensors)
        | {"use_cache_branch": np.array([tensors[first_past].size > 0])}
        for tensors in inputs
    ]
    layout.save(folder, graph, data_sets)
    references.save_companions(folder, architecture, model)
