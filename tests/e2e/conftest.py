"""Fixtures that hand graphs and arrays to run-model."""

import shutil

import numpy as np
import onnx
import pytest

from .libraries import Jobs
from .oracles import TINY, OnnxRuntime, assert_outputs_close


class Graphs:
    """A model is a path or a ModelProto."""

    def __init__(self, run_model, folder):
        self.run_model = run_model
        self.folder = folder

    def path(self, model):
        if not isinstance(model, onnx.ModelProto):
            return model
        onnx.save(model, self.folder / "graph.onnx")
        return self.folder / "graph.onnx"

    def arguments(self, model, inputs):
        np.savez(self.folder / "inputs.npz", **inputs)
        files = ["-i", self.folder / "inputs.npz", "-o", self.folder / "outputs.npz"]
        return ["run", self.path(model), *files, "--precision", "exact"]

    def run(self, model, inputs, *options):
        self.run_model(*self.arguments(model, inputs), *options)
        with np.load(self.folder / "outputs.npz") as outputs:
            return dict(outputs)

    def refuses(self, model, inputs, **expectations):
        arguments = self.arguments(model, inputs)
        before = set(self.folder.iterdir())
        self.run_model.refuses(*arguments, **expectations)
        assert set(self.folder.iterdir()) == before

    def agrees(self, model, inputs, expected=None):
        """Both fused and unfused. The oracle is ONNX Runtime, unless `expected` is given."""
        expected = expected or OnnxRuntime(model)(inputs)
        assert_outputs_close(self.run(model, inputs), expected)
        assert_outputs_close(self.run(model, inputs, "--no-fusion"), expected)

    def operators(self, model, *options):
        return self.run_model.json("inspect", self.path(model), "--json", *options)["operators"]

    def fuses_attention(self, model, count):
        operators = self.operators(model)
        assert operators.get("Attention") == count, operators
        assert "Softmax" not in operators
        assert "Shape" not in operators


@pytest.fixture
def graphs(run_model, tmp_path):
    return Graphs(run_model, tmp_path)


@pytest.fixture
def jobs(run_model, tmp_path):
    return Jobs(run_model, tmp_path)


@pytest.fixture
def tiny_copy(tmp_path):
    """Gives a copy of a tiny model's folder, for a test to change."""
    return lambda name: shutil.copytree(TINY / name, tmp_path / name)
