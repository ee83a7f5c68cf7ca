"""Hands single nodes to `run-model check`."""

import tempfile
from pathlib import Path

import pytest
from recipes import layout

from .nodes import feeds


@pytest.fixture
def agrees(run_model, tmp_path):
    """One loaded model takes each list of inputs in turn, so a plan's guards are tested too."""

    def check(node, *input_lists, oracle=None):
        results = [(oracle or node.onnx_runtime)(inputs) for inputs in input_lists]
        data_sets = [feeds(x) | y for x, y in zip(input_lists, results, strict=True)]
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        layout.save(folder, node.model(input_lists[0], results[0]), data_sets)
        summary = run_model("check", folder).stdout.splitlines()[-1]
        assert summary == f"{len(data_sets)} passed, 0 failed"

    return check
