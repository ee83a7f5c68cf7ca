"""Write a model and its data sets in ONNX's test layout, and read them back."""

import json
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]


def strip_notes(message: Any) -> None:
    """Exporters record stack traces and paths in these fields, at every level."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            for child in value if field.is_repeated else [value]:
                strip_notes(child)


def input_names(graph: onnx.ModelProto) -> list[str]:
    return [value.name for value in graph.graph.input]


def output_names(graph: onnx.ModelProto) -> list[str]:
    return [value.name for value in graph.graph.output]


def save(folder: Path, graph: onnx.ModelProto, data_sets: list[Tensors]) -> None:
    """Each data set holds inputs and outputs under the graph's names."""
    strip_notes(graph)
    onnx.save(graph, folder / "model.onnx")
    for number, tensors in enumerate(data_sets):
        data_folder = folder / f"test_data_set_{number}"
        data_folder.mkdir()
        for role, values in (("input", graph.graph.input), ("output", graph.graph.output)):
            for index, value in enumerate(values):
                dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
                tensor = onnx.numpy_helper.from_array(tensors[value.name].astype(dtype), value.name)
                onnx.save_tensor(tensor, data_folder / f"{role}_{index}.pb")


def load_data_sets(folder: Path) -> list[Tensors]:
    return [
        {
            tensor.name: onnx.numpy_helper.to_array(tensor)
            for tensor in map(onnx.load_tensor, data_folder.glob("*.pb"))
        }
        for data_folder in sorted(folder.glob("test_data_set_*"))
    ]


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=1) + "\n")


def unoptimised_session(graph: onnx.ModelProto | Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = graph if isinstance(graph, Path) else graph.SerializeToString()
    return onnxruntime.InferenceSession(source, options)
