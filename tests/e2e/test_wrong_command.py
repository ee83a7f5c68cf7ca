"""A model given to the wrong command is refused, with the name of the right one."""

import onnx
import pytest

from .oracles import TINY, assert_close, load_tokenizer, normal, unit, update_json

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


def with_output_renamed(folder):
    file = folder / "model.onnx"
    model = onnx.load(file)
    first = model.graph.output[0]
    model.graph.node.append(onnx.helper.make_node("Identity", [first.name], ["output"]))
    first.name = "output"
    onnx.save(model, file)
    return file


@pytest.mark.parametrize("name", ["distilbert", "bert-entities", "bert", "gpt2", "gpt2-no-past"])
def test_logits_under_another_name_are_not_embedded(run_model, tiny_copy, name):
    file = with_output_renamed(tiny_copy(name))
    for options in ([], ["--pooling", "mean"]):
        run_model.refuses("embed", file, "a", *options, naming=[f"use {RIGHT[name]}"])


@pytest.mark.parametrize("width", [200, 1000])
def test_wide_states_of_few_tokens_are_not_taken_for_logits(run_model, tiny_copy, width):
    folder = tiny_copy("bert-opset11")
    tokenizer = load_tokenizer(folder)
    table = normal(0, tokenizer.get_vocab_size(), width)
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (int64[b, t] input_ids) => (float[b, t, {width}] y) {{ y = Gather(table, input_ids) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, folder / "model.onnx")
    found = run_model.json("embed", folder, "the mill", "--pooling", "mean")["embedding"]
    assert_close(found, unit(table[tokenizer.encode("the mill").ids].mean(0)))


def test_one_score_may_be_for_a_text_or_a_pair(run_model):
    run_model.refuses("embed", TINY / "bert-reranker", "a", naming=["classify", "rerank"])


@pytest.mark.parametrize("command", TEXTS)
def test_a_model_that_takes_no_text(run_model, command):
    run_model.refuses(command, TINY / "vit", *TEXTS[command], naming=["use run"])
