"""Models that have been through ONNX Runtime's optimiser or its dynamic quantiser."""

import copy
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import transformers
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from . import layout, references
from .layout import Tensors

# In quantisation steps. A value this far from a tie rounds the same way whatever the order of sums.
ROUNDING_MARGIN = 3e-4


def copy_companions(source: Path, folder: Path, names: tuple[str, ...]) -> None:
    for name in names:
        if (source / name).exists():
            shutil.copy(source / name, folder)


def optimise(source: Path, config_folder: Path, target: Path) -> None:
    config = transformers.AutoConfig.from_pretrained(config_folder)
    # The optimiser treats RoBERTa as BERT, and does not know it by name.
    kind = config.model_type.replace("roberta", "bert")
    sizes = config.num_attention_heads, config.hidden_size
    optimize_model(str(source), kind, *sizes, opt_level=0).save_model_to_file(str(target))


def optimised(folder: Path, source: Path) -> None:
    """The references stay PyTorch's."""
    optimise(source / "model.onnx", source, folder / "model.onnx")
    layout.save(folder, onnx.load(folder / "model.onnx"), layout.load_data_sets(source))
    copy_companions(source, folder, ("config.json", "tokenizer.json", "greedy.json"))


def runner_away_from_ties(graph: onnx.ModelProto) -> Callable[[Tensors], Tensors | None]:
    """Runs the graph, and gives nothing if some activation is close to a rounding tie."""
    quantisers = [node for node in graph.graph.node if node.op_type == "DynamicQuantizeLinear"]
    watched = [(node.input[0], node.output[1]) for node in quantisers]
    probe = copy.deepcopy(graph)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for pair in watched for name in pair)
    session = layout.unoptimised_session(probe)

    def run(inputs: Tensors) -> Tensors | None:
        values = dict(zip(layout.output_names(probe), session.run(None, inputs), strict=True))
        steps = np.concatenate([values[x].ravel() / values[scale] for x, scale in watched])
        return inputs | values if np.abs(steps % 1 - 0.5).min() > ROUNDING_MARGIN else None

    return run


def quantised(folder: Path, source: Path) -> None:
    """The references are ONNX Runtime's, on a processor whose 8-bit products do not saturate."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        # The quantiser writes beside its input.
        quantize_dynamic(
            shutil.copy(source / "model.onnx", Path(scratch) / "source.onnx"),
            path,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        graph = onnx.load(path)
    config = transformers.AutoConfig.from_pretrained(source)
    run, names = runner_away_from_ties(graph), layout.input_names(graph)

    def candidates(index: int) -> Iterator[Tensors | None]:
        return (
            run(references.input_sets(config, names, seed)[index]) for seed in itertools.count()
        )

    count = len(references.input_sets(config, names))
    layout.save(folder, graph, [next(filter(None, candidates(index))) for index in range(count)])
    copy_companions(source, folder, ("config.json", "tokenizer.json"))
