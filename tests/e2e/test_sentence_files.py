"""`embed` gives sentence-transformers' vectors, from the files that the library itself writes."""

import itertools
import json
import random
import shutil

import numpy as np
import onnx
import pytest
import torch
from recipes import architectures
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from .libraries import LONG, TEXTS, assert_within, save_pretrained, write_json
from .oracles import EXACT, TINY, assert_close, pooled, unit, update_json

WIDTH = 32
MODES = modules.Pooling.POOLING_MODES
FLAGS = ["cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens"]
FLAGS += ["lasttoken"]
PROMPTS = {"prompts": {"query": "ask the smith: ", "passage": "the "}}
ARCHITECTURES = {"bert-opset11": architectures.BERT_FEATURES, "roberta": architectures.ROBERTA}


@pytest.fixture
def saved(tmp_path):
    """Gives the folder of a tiny encoder with these modules after it."""
    torch.manual_seed(0)
    numbers = itertools.count()

    def save(*after, name="bert-opset11", **options):
        folder = tmp_path / f"model{next(numbers)}"
        source = save_pretrained(folder.with_suffix(".source"), name, ARCHITECTURES[name])
        parts = [modules.Transformer(str(source)), *after]
        SentenceTransformer(modules=parts, **options).save(str(folder), create_model_card=False)
        shutil.copy(source / "model.onnx", folder)
        return folder

    return save


def agrees(jobs, folder, *options, **keywords):
    expected = SentenceTransformer(str(folder)).encode(TEXTS, **keywords)
    assert_within(jobs.embed(folder, TEXTS, *options), expected)


def pooling(mode="mean", **options):
    return modules.Pooling(WIDTH, mode, **options)


@pytest.mark.parametrize("mode", [*MODES, ("lasttoken", "mean", "cls")], ids=str)
@pytest.mark.parametrize("include_prompt", [True, False])
def test_each_pooling_with_a_default_prompt(jobs, saved, mode, include_prompt):
    part = pooling(mode, include_prompt=include_prompt)
    agrees(jobs, saved(part, **PROMPTS, default_prompt_name="query"))


def test_older_files_have_a_flag_for_each_mode(jobs, saved):
    folder, rng = saved(pooling()), random.Random(0)
    for chosen in [FLAGS, *(rng.sample(FLAGS, count) for count in (1, 2, 3))]:
        flags = {f"pooling_mode_{flag}": flag in chosen for flag in FLAGS}
        write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": WIDTH} | flags)
        agrees(jobs, folder)


@pytest.mark.parametrize(
    ("option", "mode"), [("mean-sqrt-length", MODES[3]), ("weighted-mean", MODES[4])]
)
def test_the_option_replaces_only_the_pooling(jobs, saved, option, mode):
    dense = modules.Dense(WIDTH, 8)
    expected = SentenceTransformer(str(saved(pooling(mode), dense))).encode(TEXTS)
    assert_within(jobs.embed(saved(pooling("cls"), dense), TEXTS, "--pooling", option), expected)


def test_first_token_dense_and_default_prompt(jobs, saved):
    parts = pooling("cls"), modules.Dense(WIDTH, 12), modules.Normalize()
    agrees(jobs, saved(*parts, **PROMPTS, default_prompt_name="query"))


def test_a_chain_of_every_module_and_activation(jobs, saved):
    norm = modules.LayerNorm(20)
    for weight in norm.parameters():
        torch.nn.init.normal_(weight)
    parts = [pooling(("max", "mean")), modules.Normalize(), modules.Dense(2 * WIDTH, 20), norm]
    for name in ["Identity", "ReLU", "GELU", "SiLU", "Sigmoid", "Tanh"]:
        parts += [modules.Dense(20, 20, name != "GELU", getattr(torch.nn, name)()), norm]
    agrees(jobs, saved(*parts, modules.Dropout()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_dense_weights_of_half_precision(jobs, saved, dtype):
    folder = saved(pooling(), modules.Dense(WIDTH, 8))
    file = folder / "2_Dense/model.safetensors"
    save_file({name: value.to(dtype) for name, value in load_file(file).items()}, file)
    agrees(jobs, folder)


def test_named_and_given_prompts(jobs, run_model, saved):
    folder = saved(pooling(include_prompt=False), **PROMPTS, default_prompt_name="query")
    agrees(jobs, folder, "--prompt-name", "passage", prompt_name="passage")
    agrees(jobs, folder, "--prompt-name", "document", prompt_name="document")
    for prompt in ["", "iro", LONG]:
        agrees(jobs, folder, f"--prompt={prompt}", prompt=prompt)
    run_model.refuses("embed", folder, "a", "--prompt-name", "title", naming=["title", "passage"])


@pytest.mark.parametrize("file", ["sentence_bert_config.json", "sentence_roberta_config.json"])
def test_lower_case_and_the_length_limit(jobs, saved, file):
    folder = saved(pooling(), name="roberta")
    (folder / "sentence_bert_config.json").unlink()
    write_json(folder / file, {"max_seq_length": 40, "do_lower_case": True})
    agrees(jobs, folder)


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_tokenizer_says_where_to_cut(jobs, saved, side):
    folder = saved(pooling())
    update_json(folder / "tokenizer_config.json", model_max_length=11, truncation_side=side)
    agrees(jobs, folder)


def test_fewer_dimensions(jobs, saved):
    folder = saved(pooling(), modules.Normalize())
    agrees(jobs, folder, "--dimensions", 9, truncate_dim=9, normalize_embeddings=True)
    update_json(folder / "config_sentence_transformers.json", truncate_dim=7)
    agrees(jobs, folder)
    agrees(jobs, folder, "--normalize", normalize_embeddings=True)


def test_a_graph_that_pools_serves_unless_a_module_must_change(jobs, saved):
    folder = saved(pooling(include_prompt=False), modules.Normalize())
    model = onnx.load(folder / "model.onnx")
    node, states = onnx.helper.make_node, model.graph.output[0].name
    model.graph.node.append(node("ReduceMean", [states], ["mean"], axes=[1], keepdims=0))
    model.graph.node.append(node("ReduceL2", ["mean"], ["length"], axes=[1]))
    model.graph.node.append(node("Div", ["mean", "length"], ["sentence_embedding"]))
    output = onnx.helper.make_tensor_value_info("sentence_embedding", 1, [None, WIDTH])
    model.graph.output.append(output)
    onnx.save(model, folder / "model.onnx")
    agrees(jobs, folder)
    agrees(jobs, folder, "--prompt", "ask: ", prompt="ask: ")
    agrees(jobs, folder, "--dimensions", 9, truncate_dim=9, normalize_embeddings=True)
    assert_close(jobs.embed(folder, TEXTS, "--no-normalize"), pooled(folder, TEXTS, max_length=64))
    expected = jobs.embed(folder, TEXTS)
    (folder / "modules.json").unlink()
    assert_within(jobs.embed(folder, TEXTS), expected)


@pytest.mark.parametrize("name", ["roberta", "mpnet"])
@pytest.mark.parametrize("fusion", [[], ["--no-fusion"]])
def test_reserved_positions_are_found_in_the_graph(jobs, name, fusion):
    """Nothing in these folders says that two of the 66 positions cannot be used."""
    vectors = jobs.embed(TINY / name, [LONG], "--pooling", "mean", *fusion)
    assert_close(vectors, unit(pooled(TINY / name, [LONG], max_length=64)))


def test_cut_texts_are_reported_once(run_model):
    stdin = f"{LONG}\nshort\n".encode() * 300
    result = run_model("embed", TINY / "bert-opset11", "--input", "-", *EXACT, stdin=stdin)
    assert result.stderr.count("\n") == 1
    assert "cut 300 of 600 texts" in result.stderr
    assert run_model("embed", TINY / "bert-opset11", "short").stderr == ""


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "median"),
        ("1_Pooling/config.json", {"pooling_mode": None}, "--pooling"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "max"]}, "of 32, but is given 64"),
        ("2_Dense/config.json", {"activation_function": "mine.Tanh"}, "mine.Tanh"),
        ("2_Dense/config.json", {"out_features": 9}, r"\[9, 32\], found \[8, 32\]"),
        ("2_Dense/config.json", {"use_residual": True}, "use_residual"),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "module_input_name"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "chat template"),
    ],
)
def test_what_cannot_be_followed_is_refused(run_model, saved, file, changes, cause):
    folder = saved(pooling(), modules.Dense(WIDTH, 8))
    update_json(folder / file, **changes)
    run_model.refuses("embed", folder, "a", cause=[cause])


@pytest.mark.parametrize(
    ("index", "changes", "cause"),
    [
        (0, {"type": "mine.Transformer"}, "mine.Transformer"),
        (1, {"type": "sentence_transformers.models.WordWeights"}, "WordWeights"),
        (2, {"path": "../elsewhere"}, "leaves the model's folder"),
    ],
)
def test_a_bad_list_of_modules(run_model, saved, index, changes, cause):
    file = saved(pooling(), modules.Dense(WIDTH, 8)) / "modules.json"
    entries = json.loads(file.read_text())
    entries[index] |= changes
    write_json(file, entries)
    run_model.refuses("embed", file.parent, "a", cause=[cause])


def test_dense_weights_that_are_cut_short_or_pickled(run_model, saved):
    folder = saved(pooling(), modules.Dense(WIDTH, 8))
    file = folder / "2_Dense/model.safetensors"
    whole = file.read_bytes()
    for size in [0, 7, 8, len(whole) - 1, *np.random.default_rng(0).integers(len(whole), size=8)]:
        file.write_bytes(whole[:size])
        run_model.refuses("embed", folder, "a", naming=["model.safetensors"])
    file.rename(file.with_name("pytorch_model.bin"))
    run_model.refuses("embed", folder, "a", naming=["pytorch_model.bin", "save_file"])
