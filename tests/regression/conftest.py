"""Fixtures that change a model, and that expect the gate to fail."""

import shutil

import onnx
import pytest

from .record_all import TINY


class Changeable:
    """A copy of a tiny model's folder."""

    def __init__(self, folder):
        self.folder = folder

    def change_weight(self, node_name, amount=0.5):
        """Changes one number of the first weight that the node reads."""
        model = onnx.load(self.folder / "model.onnx")
        (node,) = (node for node in model.graph.node if node.name == node_name)
        weight = next(each for each in model.graph.initializer if each.name in node.input)
        values = onnx.numpy_helper.to_array(weight).copy()
        values.flat[3] += amount
        weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
        onnx.save(model, self.folder / "model.onnx")
        return self.folder


@pytest.fixture
def changeable(tmp_path):
    return lambda name: Changeable(shutil.copytree(TINY / name, tmp_path / name))


@pytest.fixture
def failures(run_model):
    """Runs a check that must fail, and gives its lines about failures."""

    def check(model, file, *options):
        result = run_model("check", model, "--expect", file, *options, status=1)
        *lines, summary = result.stdout.splitlines()
        assert all(line.startswith(f"FAILED {file}") for line in lines)
        assert summary.endswith(" failed")
        assert not summary.endswith(" 0 failed")
        return [line.removeprefix(f"FAILED {file}") for line in lines]

    return check
