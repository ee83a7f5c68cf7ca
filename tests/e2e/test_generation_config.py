"""`generate` reads generation_config.json as transformers does."""

import json

import pytest

from .oracles import EXACT, OnnxRuntime, load_tokenizer, update_json

PROMPT = "the mill by the river"


@pytest.fixture
def folder(tiny_copy):
    return tiny_copy("gpt2")


@pytest.fixture
def generate(run_model, folder):
    def with_settings(settings, *options):
        (folder / "generation_config.json").write_text(json.dumps(settings))
        return run_model.json("generate", folder, PROMPT, "--json", *EXACT, *options)

    return with_settings


def by_transformers(folder):
    """Its own loop, reading the folder's settings, round the graph's logits."""
    import torch
    from transformers import GenerationConfig, GenerationMixin, PretrainedConfig, PreTrainedModel
    from transformers.modeling_outputs import CausalLMOutputWithPast

    oracle = OnnxRuntime(folder)

    class Graph(PreTrainedModel, GenerationMixin):
        device = torch.device("cpu")

        def forward(self, input_ids, attention_mask=None, **_):
            logits = oracle.first_output(input_ids[0].tolist())
            return CausalLMOutputWithPast(logits=torch.tensor(logits)[None])

    model = Graph(PretrainedConfig(vocab_size=300))
    model.generation_config = GenerationConfig.from_pretrained(folder)
    ids = load_tokenizer(folder).encode(PROMPT).ids
    return model.generate(torch.tensor([ids]), use_cache=False)[0, len(ids) :].tolist()


def test_greedy_settings_give_transformers_tokens(generate, folder):
    free = generate({"max_new_tokens": 16})["tokens"]
    update_json(folder / "config.json", eos_token_id=free[0])  # which neither reads
    results = []
    for settings in [
        {"max_new_tokens": 16, "max_length": 18, "temperature": 5.0, "top_k": 9},
        {"max_length": 30},
        {"max_new_tokens": 16, "eos_token_id": [299, free[5]]},
        {"max_new_tokens": 40, "repetition_penalty": 1.5},
        {"max_new_tokens": 40, "repetition_penalty": 0.5},
        {"max_new_tokens": 40},
        {"max_new_tokens": 9, "do_sample": True, "min_p": 1.0},
    ]:
        results.append(tuple(generate(settings)["tokens"]))
        assert list(results[-1]) == by_transformers(folder), settings
    assert len(set(results)) == len(results)


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, ["--temperature", 1, "--top-k", 50]),
        ({"top_k": None}, ["--temperature", 1]),
        ({"temperature": 3, "top_k": 0, "top_p": 0.8}, ["--temperature", 3, "--top-p", 0.8]),
        ({"min_p": 0.3, "top_k": 0}, ["--min-p", 0.3]),
    ],
)
def test_sampling_settings_are_the_defaults(generate, settings, options):
    common = ["--max-tokens", 30, "--seed", 4]
    sampled = generate({"do_sample": True} | settings, *common)
    assert sampled == generate({}, *common, *options) != generate({}, *common)


def test_options_win(generate):
    expected = generate({}, "--max-tokens", 30)
    settings = {"do_sample": True, "max_length": 3, "repetition_penalty": 2.0}
    options = ["--max-tokens", 30, "--temperature", 0, "--repetition-penalty", 1]
    assert generate(settings, *options) == expected


def test_stop_strings_end_the_text(generate):
    text = generate({"max_new_tokens": 16})["text"]
    settings = {"max_new_tokens": 16, "stop_strings": [text[4:7]]}
    line = generate(settings)
    assert (line["text"], line["finish"]) == (text[: text.index(text[4:7])], "stop_string")
    assert generate(settings, "--ignore-eos")["text"] == text


def test_settings_that_are_not_followed_are_named_once(run_model, folder):
    harmless = {"min_length": 0, "suppress_tokens": [], "token_healing": False, "typical_p": 0.5}
    file = folder / "generation_config.json"
    file.write_text(json.dumps(harmless))
    arguments = [folder, "--input", "-"]
    stdin = b"the mill\n" * 300
    assert run_model("generate", *arguments, "--max-tokens", 1, stdin=stdin).stderr == ""
    update_json(file, num_beams=4, bad_words_ids=[[3]])
    [message] = run_model(
        "generate", *arguments, "--max-tokens", 1, stdin=stdin
    ).stderr.splitlines()
    assert "generation_config.json: Ingot does not follow bad_words_ids, num_beams," in message
    assert run_model("score", *arguments, stdin=stdin).stderr == ""


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_new_tokens": -1}, "max_new_tokens"),
        ({"top_k": "many"}, "top_k"),
        ({"do_sample": True, "top_p": 2}, "top-p"),
        ({"repetition_penalty": 0}, "repetition penalty"),
        ({"max_length": 3}, "max_length.*--max-tokens"),
    ],
)
def test_a_bad_setting_is_named(run_model, folder, settings, cause):
    (folder / "generation_config.json").write_text(json.dumps(settings))
    run_model.refuses("generate", folder, PROMPT, cause=[cause])


@pytest.mark.parametrize("key", ["temperature", "top_p", "min_p", "repetition_penalty"])
def test_a_bad_sampling_value_names_its_source(run_model, folder, key):
    option = "--" + key.replace("_", "-")
    (folder / "generation_config.json").write_text(json.dumps({"do_sample": True, key: -2}))
    run_model.refuses("generate", folder, PROMPT, naming=["generation_config.json", "-2"])
    run_model("generate", folder, PROMPT, "--max-tokens", 1, option, 1)
    run_model("score", folder, PROMPT)
    if key == "top_p":
        assert ".json" not in run_model("generate", folder, PROMPT, option, 3, status=2).stderr
