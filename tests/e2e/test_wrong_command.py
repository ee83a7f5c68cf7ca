"""A model given to the wrong command is refused, with the name of the right one."""

import onnx
import pytest

from .oracles import TINY, update_json

TEXTS = {
    "embed": ["a"],
    "rerank": ["a", "b"],
    "classify": ["a"],
    "fill-mask": ["a [MASK]"],
    "generate": ["a"],
}
RIGHT = {
    "bert-opset11": "embed",
    "bert-reranker": "rerank",
    "distilbert": "classify",
    "bert-entities": "classify",
    "bert": "fill-mask",
    "gpt2": "generate",
    "gpt2-no-past": "generate",
}


@pytest.mark.parametrize("name", RIGHT)
def test_each_kind_of_model(run_model, tiny_copy, name):
    folder = tiny_copy(name)
    if name == "bert-reranker":
        update_json(
            folder / "config.json", sbert_ce_default_activation_function="torch.nn.Identity"
        )
    for command, texts in TEXTS.items():
        if command == RIGHT[name]:
            assert run_model(command, folder, *texts).stdout
        else:
            run_model.refuses(command, folder, *texts, naming=[f"use {RIGHT[name]}"])


@pytest.mark.parametrize("name", ["distilbert", "bert-entities"])
def test_labels_under_another_name_are_not_embedded(run_model, tiny_copy, name):
    file = tiny_copy(name) / "model.onnx"
    model = onnx.load(file)
    model.graph.node.append(onnx.helper.make_node("Identity", ["logits"], ["output"]))
    model.graph.output[0].name = "output"
    onnx.save(model, file)
    for options in ([], ["--pooling", "mean"]):
        run_model.refuses("embed", file, "a", *options, naming=["use classify"])


def test_one_score_may_be_for_a_text_or_a_pair(run_model):
    run_model.refuses("embed", TINY / "bert-reranker", "a", naming=["classify", "rerank"])


@pytest.mark.parametrize("command", TEXTS)
def test_a_model_that_takes_no_text(run_model, command):
    run_model.refuses(command, TINY / "vit", *TEXTS[command], naming=["use run"])
