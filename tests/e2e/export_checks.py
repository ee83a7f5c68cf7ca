"""Measures one export: its error against ONNX Runtime's unoptimised graph, and what fused."""

import json
import subprocess
from dataclasses import dataclass

import numpy as np
import onnx
from recipes import layout

from .oracles import EXACT_TOLERANCE, OnnxRuntime, load_tokenizer, normal

TEXT = (
    "The ferry left the harbour at dawn, carrying forty sheep, two bicycles and a crate of "
    "letters for the islands. By noon the wind had turned, and the captain, who had made the "
    "crossing for thirty years, put in at a village that none of the passengers could name. "
) * 3

# ONNX Runtime rounds an fp16 file's tensors to 2^-11 as it goes, and Ingot only the outputs.
HALF_TOLERANCE = 1e-2


@dataclass(frozen=True)
class Row:
    """`name` is a folder of models/tiny/ or models/exported/seeded/, or a name in export.py."""

    family: str
    exporter: str
    form: str
    name: str
    layers: int = 2
    tolerance: float = EXACT_TOLERANCE


@dataclass(frozen=True)
class Result:
    opset: int
    error: float
    fused: int
    softmaxes: int
    generation: str
    faults: list[str]


def text_cases(oracle, ids):
    alone = oracle.text_inputs([ids[:131]])
    yield alone
    rows = [ids[:20], ids[20:40], ids[40:60]]
    right_padding = np.arange(20) < np.array([[20], [7], [1]])
    yield oracle.text_inputs(rows, right_padding)
    if "past_key_values.0.key" not in oracle.inputs:
        yield oracle.text_inputs(rows)
        return
    yield oracle.text_inputs([ids[131:132]], np.ones((1, 132)), oracle(alone))
    # The padded positions have no visible key, and must still be what the graph says.
    left_padding = right_padding[:, ::-1]
    # They hold one token, as in a real batch: some words, seeing no key, amplify rounding 50-fold.
    prompts = oracle.text_inputs(np.where(left_padding, rows, 0), left_padding)
    yield prompts
    mask = np.hstack([left_padding, np.ones((3, 4))])
    yield oracle.text_inputs([ids[60:64]] * 3, mask, oracle(prompts))


def cases(oracle, folder):
    if recorded := layout.load_data_sets(folder):
        return [{name: tensors[name] for name in oracle.inputs} for tensors in recorded]
    if "pixel_values" in oracle.inputs:
        return [{"pixel_values": normal(batch, batch, 3, 224, 224)} for batch in (1, 2)]
    return text_cases(oracle, load_tokenizer(folder).encode(TEXT).ids)


def errors(actual, expected):
    """For each output, as a fraction of its largest value."""
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (value.dtype, value.shape), name
        yield np.abs(actual[name] - value.astype(np.float64)).max() / np.abs(value).max()


def largest_error(graphs, folder):
    oracle = OnnxRuntime(folder)
    pairs = ((graphs.run(folder, inputs), oracle(inputs)) for inputs in cases(oracle, folder))
    return float(np.max([error for pair in pairs for error in errors(*pair)]))  # Keeps a NaN.


def generates_recorded_tokens(graphs, folder):
    recorded = json.loads((folder / "greedy.json").read_text())
    cases = ({"text": case["prompt"], "tokens": case["tokens"]} for case in recorded)
    file = graphs.folder / "greedy.jsonl"
    file.write_text("".join(json.dumps(case) + "\n" for case in cases))
    return (
        subprocess.run(
            [graphs.run_model.program, "check", folder, "--expect", file], stdout=subprocess.DEVNULL
        ).returncode
        == 0
    )


def standard_opset(folder):
    graph = onnx.load(next(folder.glob("**/model.onnx")), load_external_data=False)
    return next(each.version for each in graph.opset_import if each.domain in ("", "ai.onnx"))


def measure(graphs, row, folder):
    report = graphs.run_model.json("inspect", folder, "--json")
    text = report.get("text") or {}
    plans = [plan["operators"] for plan in (report, text) if "operators" in plan]
    fused = min(operators.get("Attention", 0) for operators in plans)
    softmaxes = max(operators.get("Softmax", 0) for operators in plans)
    error = largest_error(graphs, folder)
    demands = {
        f"the error is {error:.1e}, above {row.tolerance:.0e}": error <= row.tolerance,
        f"{fused} of {row.layers} attention layers fused": fused == row.layers,
        f"{softmaxes} Softmax left": softmaxes == 0,
        "sizes are computed at run time": all("Shape" not in operators for operators in plans),
    }
    generation = []
    names = {value["name"] for value in report["inputs"]}
    if "input_ids" in names and any(name.startswith("past") for name in names):
        demands["generate has no cache"] = text.get("cached", False)
        generation.append("cache")
    if (folder / "greedy.json").exists():
        same = generates_recorded_tokens(graphs, folder)
        demands["the greedy tokens are not PyTorch's"] = same
        generation.append("tokens")
    faults = [fault for fault, met in demands.items() if not met]
    return Result(standard_opset(folder), error, fused, softmaxes, ", ".join(generation), faults)
