"""Real exports agree with ONNX Runtime's unoptimised graph, and all of their attention fuses."""

import numpy as np
import pytest

from .oracles import OnnxRuntime, assert_outputs_close, load_tokenizer, normal

TEXT = (
    "The ferry left the harbour at dawn, carrying forty sheep, two bicycles and a crate of "
    "letters for the islands. By noon the wind had turned, and the captain, who had made the "
    "crossing for thirty years, put in at a village that none of the passengers could name. "
) * 3


def slow(name, layers):
    return pytest.param(name, layers, id=name, marks=pytest.mark.slow)


MODELS = pytest.mark.parametrize(
    ("name", "layers"),
    [
        pytest.param("all-MiniLM-L6-v2", 6, id="all-MiniLM-L6-v2"),
        pytest.param("gpt2", 12, id="gpt2"),
        slow("bert-base-uncased", 12),
        slow("bert-base-uncased-features", 12),
        slow("distilbert-base-uncased", 6),
        slow("roberta-base", 12),
        slow("xlm-roberta-base", 12),
        slow("all-mpnet-base-v2", 12),
        slow("t5-small-encoder", 6),
        slow("vit-base-patch16-224", 12),
        slow("distilgpt2", 6),
        slow("SmolLM2-135M-Instruct", 30),
    ],
)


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
    prompts = oracle.text_inputs(rows, left_padding)
    yield prompts
    mask = np.hstack([left_padding, np.ones((3, 4))])
    yield oracle.text_inputs([ids[60:64]] * 3, mask, oracle(prompts))


@MODELS
def test_every_output_agrees(graphs, exported, name, layers):
    folder = exported(name)
    oracle = OnnxRuntime(folder)
    if "pixel_values" in oracle.inputs:
        cases = [{"pixel_values": normal(batch, batch, 3, 224, 224)} for batch in (1, 2)]
    else:
        cases = text_cases(oracle, load_tokenizer(folder).encode(TEXT).ids)
    for inputs in cases:
        assert_outputs_close(graphs.run(folder, inputs), oracle(inputs))


@MODELS
def test_all_attention_fuses(graphs, exported, name, layers):
    graphs.fuses_attention(exported(name), layers)
