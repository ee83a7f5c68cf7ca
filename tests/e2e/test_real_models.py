"""The quick part of export_table.py: two pretrained exports agree, and their attention fuses."""

import pytest

from .export_checks import measure
from .export_rows import MINILM, PRETRAINED

ROWS = {row.name: row for row in PRETRAINED}


@pytest.mark.parametrize("name", [MINILM, "gpt2"])
def test_outputs_agree_and_attention_fuses(graphs, exported, name):
    assert measure(graphs, ROWS[name], exported(name)).faults == []
