"""PyTorch on the timed workloads: fp16 with SDPA, eager or compiled with CUDA graphs.

Like Ingot, it starts from ids on the host and ends with results on the host. Unlike Ingot, it is
given its batches already padded, and keeps its tokens on the device until it has them all.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers
from full_size import MODELS, NEW_TOKENS, PROMPT_LENGTH, random_ids

# Each call does the work once, and returns its seconds.
Trial = Callable[[], float]

# A rival stays in its process, from when it is compiled until its turn to be timed.
_trial: Trial


def compiled(function: Any) -> Any:
    return torch.compile(function, mode="reduce-overhead", fullgraph=True, dynamic=False)


def encoder(model: Any, groups: list[list[int]], compiles: bool) -> Trial:
    """Each group of lengths is one padded batch."""

    def embed(ids: Any, mask: Any) -> Any:
        states = model(input_ids=ids, attention_mask=mask).last_hidden_state
        if mask is None:
            return states.mean(1).float()
        return ((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)).float()

    step = compiled(embed) if compiles else embed
    batches = []
    for lengths in groups:
        width = -(-max(lengths) // 8) * 8
        ids = torch.tensor([row + [0] * (width - len(row)) for row in random_ids(lengths)])
        batches.append((ids, None if ids.all() else (ids > 0).long()))

    def trial() -> float:
        start = time.perf_counter()
        for batch in batches:
            step(*(part if part is None else part.to(model.device) for part in batch)).cpu()
        return time.perf_counter() - start

    return trial


def decoder(model: Any, batch: int, compiles: bool) -> Trial:
    """A trial gives the time of one decoding step, averaged over a generation."""
    prompts = torch.tensor(random_ids([PROMPT_LENGTH] * batch), device=model.device)
    positions = torch.arange(PROMPT_LENGTH + NEW_TOKENS, device=model.device)[None]
    static = transformers.StaticCache(model.config, max_cache_len=PROMPT_LENGTH + NEW_TOKENS)

    def choose(ids: Any, places: Any, cache: Any) -> Any:
        result = model(ids, position_ids=places, past_key_values=cache, logits_to_keep=1)
        return result.logits.argmax(-1)

    step = compiled(choose) if compiles else choose

    def trial() -> float:
        static.reset()
        cache = static if compiles else transformers.DynamicCache()
        tokens = [choose(prompts, positions[:, :PROMPT_LENGTH], cache)]
        tokens[0].cpu()
        start = time.perf_counter()
        for place in range(PROMPT_LENGTH, PROMPT_LENGTH + NEW_TOKENS - 1):
            tokens.append(step(tokens[-1], positions[:, place : place + 1], cache).clone())
        torch.cat(tokens, 1).cpu()
        return (time.perf_counter() - start) / (NEW_TOKENS - 1)

    return trial


def prepare(name: str, sizes: Any, compiles: bool, device: str) -> None:
    global _trial
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model = MODELS[name].build("sdpa").half().to(device)
    _trial = (encoder if name == "bert" else decoder)(model, sizes, compiles)
    for _ in range(3):
        _trial()


def median_seconds() -> float:
    end = time.perf_counter() + 1.5
    times = [_trial() for _ in range(3)]
    while time.perf_counter() < end:
        times.append(_trial())
    return statistics.median(times)
