"""BERT-base and GPT-2 with random weights: their export, and Ingot's error against PyTorch."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from promises import EXACT_ERROR, PROMISES
from recipes import dynamo, references
from recipes.architectures import Architecture

MIXED_LENGTHS = [int(n) for n in np.random.default_rng(0).integers(16, 257, 64)]
PROMPT_LENGTH = 32
NEW_TOKENS = 128
HIGH = PROMISES["ingot-high"]


class FullSize(Architecture):
    def build(self, attention: str) -> Any:
        torch.manual_seed(0)
        model_class = getattr(transformers, self.model_class)
        config = model_class.config_class(**self.options, attn_implementation=attention)
        model = model_class(config).eval().requires_grad_(False)
        model.pooler = None
        for weight in model.parameters():
            if weight.ndim == 1:  # biases start as zeros, which would hide a mistake
                weight += 0.05 * torch.randn_like(weight)
        return model


MODELS = {"bert": FullSize("BertModel", {}, None), "gpt2": FullSize("GPT2LMHeadModel", {}, None)}


def export(name: str, folder: Path) -> None:
    """The tokenizer's word for id 7 is "w7"."""
    folder.mkdir(parents=True, exist_ok=True)
    dynamo.export(folder, MODELS[name], opset=18)
    size = json.loads((folder / "config.json").read_text())["vocab_size"]
    words = {f"w{number}": number for number in range(size)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(words, unk_token="w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.decoder = tokenizers.decoders.WordPiece()
    tokenizer.save(str(folder / "tokenizer.json"))


def random_ids(lengths: list[int]) -> list[list[int]]:
    rng = np.random.default_rng(1)
    return [rng.integers(5, 8000, length).tolist() for length in lengths]


def as_texts(sequences: list[list[int]]) -> list[str]:
    return [" ".join(f"w{number}" for number in ids) for ids in sequences]


def output_of(*command: Any) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE
    ).stdout.decode()


# Each measure's name, its value and the most that it may be.
Errors = list[tuple[str, float, float]]


def encoder_errors(run_model: Path, folder: Path, device: str) -> Errors:
    model = MODELS["bert"].build("sdpa").to(device)
    errors = []
    for lengths in ([12], [128], MIXED_LENGTHS):
        sequences = random_ids(lengths)
        states = [model(torch.tensor([ids], device=device))[0][0] for ids in sequences]
        expected = torch.stack([state.mean(0) for state in states]).double().cpu()
        embed = [run_model, "embed", folder, *as_texts(sequences), "-o", folder / "found.npy"]
        embed += ["--pooling", "mean", "--no-normalize", "--device", device, "--precision"]
        label = f"BERT, {len(lengths)} texts, {sum(lengths)} tokens"
        output_of(*embed, "exact")
        difference = torch.from_numpy(np.load(folder / "found.npy")) - expected
        largest = float(difference.abs().max() / expected.abs().max())
        errors.append((f"{label}, exact: largest error", largest, EXACT_ERROR))
        output_of(*embed, "high")
        found = torch.from_numpy(np.load(folder / "found.npy")).double()
        worst = float(1 - torch.cosine_similarity(found, expected).min())
        errors.append((f"{label}, high: 1 - worst cosine", worst, HIGH["mean"]))
    return errors


def decoder_errors(run_model: Path, folder: Path, device: str) -> Errors:
    model = MODELS["gpt2"].build("sdpa").to(device)

    def logits(ids: list[int]) -> Any:
        return model(torch.tensor([ids], device=device)).logits[0].double().cpu()

    (ids,) = random_ids([200])
    config = model.config
    empty = np.zeros((1, config.n_head, 0, config.n_embd // config.n_head), np.float32)
    inputs: dict[str, Any] = dict.fromkeys(references.past_names(config), empty)
    inputs |= {"input_ids": [ids], "attention_mask": [[1] * 200], "position_ids": [range(200)]}
    np.savez(folder / "inputs.npz", **inputs)
    files = ["-i", folder / "inputs.npz", "-o", folder / "found.npz"]
    output_of(run_model, "run", folder, *files, "--device", device)
    found = torch.from_numpy(np.load(folder / "found.npz")["logits"][0]).double().log_softmax(-1)
    expected = logits(ids).log_softmax(-1)
    divergence = float((expected.exp() * (expected - found)).sum(-1).mean())
    errors = [("GPT-2, 200 tokens, high: mean KL", divergence, HIGH["kl"])]

    # Random weights leave near ties, so a token need only be as likely as PyTorch's best.
    for lengths in ([700], MIXED_LENGTHS[:32]):
        prompts = random_ids(lengths)
        options = ["--max-tokens", 48, "--temperature", 0, "--ignore-eos", "--json"]
        lines = output_of(
            run_model, "generate", folder, *as_texts(prompts), *options, "--device", device
        )
        shortfall = 0.0
        for prompt, line in zip(prompts, lines.splitlines(), strict=True):
            tokens = json.loads(line)["tokens"]
            scores = logits(prompt + tokens)[len(prompt) - 1 : -1]
            chosen = scores[range(len(tokens)), tokens]
            shortfall = max(shortfall, float((scores.max(-1).values - chosen).max()))
        label = f"GPT-2, decoding {len(prompts)} prompts, high: logit below the best"
        errors.append((label, shortfall, 0.01))
    return errors


def prepare(name: str, run_model: Path, folder: Path, device: str) -> Errors:
    export(name, folder)
    return (encoder_errors if name == "bert" else decoder_errors)(run_model, folder, device)
