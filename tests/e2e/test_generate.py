"""`generate`: PyTorch's greedy tokens, repeatable sampling, and independence from the batch."""

import json
import shutil
from collections import Counter

import numpy as np
import onnx
import pytest

from .oracles import EXACT, TINY, OnnxRuntime, load_tokenizer, softmax, update_json

GPT2 = TINY / "gpt2"
DECODERS = sorted(path.parent.name for path in TINY.glob("*/greedy.json"))
GREEDY = ("--temperature", 0, *EXACT)
SIXTEEN = ("--max-tokens", 16, "--ignore-eos")


def recorded(folder):
    cases = json.loads((folder / "greedy.json").read_text())
    return [case["prompt"] for case in cases], [case["tokens"] for case in cases]


PROMPTS, CONTINUATIONS = recorded(GPT2)


def tokens(run_model, folder, *arguments, **options):
    lines = run_model.json_lines("generate", folder, *arguments, "--json", **options)
    return [line["tokens"] for line in lines]


@pytest.mark.parametrize(
    "options", [[], ["--batch-size", 1], ["--no-fusion"]], ids=["batch", "alone", "unfused"]
)
@pytest.mark.parametrize("name", DECODERS)
def test_greedy_equals_pytorch(run_model, name, options):
    prompts, expected = recorded(TINY / name)
    assert tokens(run_model, TINY / name, *prompts, *GREEDY, *SIXTEEN, *options) == expected


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_text_is_the_decoded_continuation(run_model, name):
    """These models give arbitrary bytes, so characters are split over tokens, or invalid."""
    folder = TINY / name
    prompts, expected = recorded(folder)
    texts = load_tokenizer(folder).decode_batch(expected)
    lines = run_model.json_lines("generate", folder, *prompts, *GREEDY, *SIXTEEN, "--json")
    assert [line["text"] for line in lines] == texts
    assert run_model("generate", folder, prompts[0], *GREEDY, *SIXTEEN).stdout == texts[0] + "\n"


def test_generation_fills_every_position(run_model):
    oracle, ids = OnnxRuntime(GPT2), load_tokenizer(GPT2).encode(PROMPTS[0]).ids
    count = 64 - len(ids)
    [new] = tokens(run_model, GPT2, PROMPTS[0], *GREEDY, "--max-tokens", count, "--ignore-eos")
    assert len(new) == count
    assert new == oracle.first_output(ids + new).argmax(1)[len(ids) - 1 : -1].tolist()


def test_a_cut_continuation_says_so(run_model, tiny_copy):
    folder = tiny_copy("llama")
    arguments = ["generate", folder, *PROMPTS[:2], "--max-tokens", 100, "--ignore-eos"]
    assert "prompt 2 stopped at the model's last position" in run_model(*arguments).stderr
    lines = run_model.json_lines(*arguments, "--json")
    assert {line["finish"] for line in lines} == {"last_position"}
    update_json(folder / "config.json", max_position_embeddings=1000)
    arguments += ["--cache-tokens", 64]
    assert "prompt 2 stopped because it filled the cache" in run_model(*arguments).stderr
    assert run_model.json_lines(*arguments, "--json") == [
        line | {"finish": "cache_full"} for line in lines
    ]
    run_model.refuses("generate", folder, "9" * 65, "--cache-tokens", 64, naming=["--cache-tokens"])


@pytest.mark.parametrize("name", ["llama", "llama-dynamo18"])
def test_a_layer_rotates_once(run_model, name):
    operators = run_model.json("inspect", TINY / name, "--json")["text"]["operators"]
    assert operators["Rotary"] == operators["Attention"] == 2


def test_the_end_token_stops_only_its_own_text(run_model, tiny_copy):
    folder = tiny_copy("llama")
    prompts, expected = recorded(folder)
    end = expected[0][3]
    update_json(folder / "config.json", eos_token_id=end)
    results = tokens(run_model, folder, *prompts, *GREEDY, "--max-tokens", 16)
    for result, full in zip(results, expected, strict=True):
        before = full[: full.index(end)] if end in full else full
        assert result in (before, full[: len(before) + 1])
    assert tokens(run_model, folder, *prompts, *GREEDY, *SIXTEEN) == expected


def sampled(run_model, *options):
    return tokens(run_model, GPT2, *PROMPTS, "--temperature", 1, *SIXTEEN, *EXACT, *options)


def test_a_seed_repeats_whatever_the_batch(run_model):
    first = sampled(run_model, "--seed", 7)
    assert sampled(run_model, "--seed", 7) == first
    assert sampled(run_model, "--seed", 7, "--batch-size", 1, "--threads", 1) == first
    assert sampled(run_model, "--seed", 8) != first
    assert first != CONTINUATIONS


@pytest.mark.parametrize("option", [["--top-k", 1], ["--top-p", 1e-6]])
def test_the_narrowest_filter_is_greedy(run_model, option):
    assert sampled(run_model, "--seed", 7, *option) == CONTINUATIONS


@pytest.mark.parametrize("option", ["--top-k", "--top-p"])
def test_samples_follow_the_distribution(run_model, option):
    draws, temperature, kept = 2000, 0.5, 4
    logits = OnnxRuntime(GPT2).first_output(load_tokenizer(GPT2).encode(PROMPTS[0]).ids)[-1]
    probabilities = softmax(logits / temperature)
    best = np.argsort(-probabilities)[:kept]
    limit = kept if option == "--top-k" else probabilities[best].cumsum()[-2:].mean()
    arguments = ["--input", "-", "--max-tokens", 1, "--ignore-eos", "--seed", 0, option, limit]
    stdin = f"{PROMPTS[0]}\n".encode() * draws
    results = tokens(run_model, GPT2, *arguments, "--temperature", temperature, *EXACT, stdin=stdin)
    counts = Counter(token for [token] in results)
    assert counts.keys() == set(best)
    expected = draws * probabilities[best] / probabilities[best].sum()
    chi_squared = (([counts[token] for token in best] - expected) ** 2 / expected).sum()
    assert chi_squared < 21.1  # Exceeded once in 10,000 seeds, at three degrees of freedom.


REAL_PROMPTS = ["The old lighthouse keeper", "In 1950, the population of the town was", "Why"]


def pytorch_greedy(repository, count):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(repository)
    results = []
    for prompt in REAL_PROMPTS:
        inputs = tokenizer(prompt, return_tensors="pt")
        ids = model.generate(**inputs, do_sample=False, max_new_tokens=count, pad_token_id=0)
        results.append(ids[0, inputs["input_ids"].shape[1] :].tolist())
    return results


@pytest.mark.parametrize(
    ("name", "repository"),
    [
        ("gpt2", "openai-community/gpt2"),
        pytest.param("distilgpt2", "distilbert/distilgpt2", marks=pytest.mark.slow),
        pytest.param(
            "SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct", marks=pytest.mark.slow
        ),
    ],
)
def test_real_greedy_equals_pytorch(run_model, exported, name, repository):
    expected = pytorch_greedy(repository, 24)
    results = tokens(
        run_model, exported(name), *REAL_PROMPTS, *GREEDY, "--max-tokens", 24, "--ignore-eos"
    )
    # PyTorch stops after the end token.
    assert [result[: len(each)] for result, each in zip(results, expected, strict=True)] == expected


def test_stop_may_span_tokens(run_model, exported):
    arguments = ["generate", exported("gpt2"), REAL_PROMPTS[0], *GREEDY, *SIXTEEN]
    text = run_model.json(*arguments, "--json")["text"]
    space = text.index(" ", 20)
    stop = text[space - 2 : space + 3]
    assert run_model(*arguments, f"--stop={stop}").stdout == text[: text.index(stop)] + "\n"


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("gpt2", "high"),
        pytest.param("gpt2", "fast", marks=pytest.mark.slow),
        pytest.param("SmolLM2-135M-Instruct", "high", marks=pytest.mark.slow),
        pytest.param("SmolLM2-135M-Instruct", "fast", marks=pytest.mark.slow),
    ],
)
def test_real_batch_equals_alone(run_model, exported, name, level):
    """A hot draw turns the smallest difference in the logits into another token."""
    prompts = [*REAL_PROMPTS, " ".join(REAL_PROMPTS * 3), " ".join(REAL_PROMPTS * 7), "A", "So"]
    arguments = [exported(name), *prompts, *SIXTEEN, "--precision", level]
    arguments += ["--temperature", 3, "--seed", 1]
    alone = tokens(run_model, *arguments, "--batch-size", 1)
    assert tokens(run_model, *arguments) == alone
    assert tokens(run_model, *arguments, "--cache-tokens", 256, "--threads", 1) == alone


@pytest.mark.parametrize("temperature", [0, 1])
def test_logits_that_are_not_numbers_give_no_token(run_model, tmp_path, temperature):
    folder = shutil.copytree(GPT2, tmp_path / "model")
    model = onnx.load(folder / "model.onnx")
    [bias] = (each for each in model.graph.initializer if "ln_f.bias" in each.name)
    bias.CopyFrom(onnx.numpy_helper.from_array(np.full(bias.dims, np.nan, np.float32), bias.name))
    onnx.save(model, folder / "model.onnx")
    run_model.refuses(
        "generate", folder, PROMPTS[0], "--temperature", temperature, naming=["not numbers"]
    )


def test_a_decoder_without_position_ids_does_not_feel_its_batch(run_model, tiny_copy):
    """It counts positions from its past, so padding on the left would shift them."""
    folder = tiny_copy("gpt2")
    model = onnx.load(folder / "model.onnx")
    (positions,) = (port for port in model.graph.input if port.name == "position_ids")
    model.graph.input.remove(positions)
    counting = onnx.parser.parse_graph("""g () => () {
        zero = Constant <value_ints = [0]> ()  one = Constant <value_int = 1> ()
        tokens = Shape(input_ids)  new = Gather(tokens, one)
        keys = Shape(attention_mask)  all = Gather(keys, one)
        past = Sub(all, new)  counted = Range(past, all, one)
        position_ids = Unsqueeze(counted, zero) }""")
    model.graph.node.extend(counting.node)
    onnx.save(model, folder / "model.onnx")
    assert len({len(load_tokenizer(folder).encode(prompt).ids) for prompt in PROMPTS}) > 1
    assert tokens(run_model, folder, *PROMPTS, *GREEDY, *SIXTEEN) == CONTINUATIONS
