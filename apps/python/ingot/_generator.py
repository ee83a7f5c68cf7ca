"""Continues prompts, and scores texts."""

from collections import abc
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias, TypedDict, Unpack, cast, get_args, overload

import numpy as np

from ingot import _core
from ingot._group import Group
from ingot._model import Model, ModelOptions, ModelSource, as_model
from ingot._relay import Relay
from ingot._tensor import Floats
from ingot._texts import TokenIds, id_list
from ingot._threads import Pool

# In the order of ingot_finish.
Finish: TypeAlias = Literal["end_token", "stop_string", "max_tokens", "last_position", "cache_full"]
FINISHES = (None, *get_args(Finish))

Prompts: TypeAlias = str | Iterable[str] | Iterable[TokenIds]


class GenerateOptions(TypedDict, total=False):
    """What is absent or None follows the model's generation_config.json."""

    max_tokens: int | None
    temperature: float | None  # 0 is greedy
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool
    batch_size: int | None
    cache_tokens: int | None


class ScoreOptions(TypedDict, total=False):
    add_start_token: bool  # so that the text's first token is scored too
    stride: int | None  # a text beyond the model's positions is read in windows this far apart
    batch_size: int | None
    cache_tokens: int | None


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: list[int]  # the new ones, with any end token
    finish: Finish


@dataclass(frozen=True)
class GenerationEvent:
    prompt: int  # its index
    text: str  # whole characters, and perhaps none
    token: int | None
    finish: Finish | None  # on a prompt's last event


@dataclass(frozen=True, eq=False)
class TextScore:
    tokens: list[int]
    log_probabilities: Floats  # natural, of each token after the first
    log_probability: float  # their sum
    perplexity: float  # NaN if there are fewer than two tokens


def texts_or_ids(prompts: Prompts) -> tuple[str, ...] | list[Sequence[int]]:
    given = (prompts,) if isinstance(prompts, str) else tuple(prompts)
    if any(isinstance(each, str | bytes) for each in given):
        return cast(tuple[str, ...], given)  # the extension names any that is not
    return [id_list(cast(TokenIds, each)) for each in given]


def with_stop_list(options: GenerateOptions) -> GenerateOptions:
    stop = options.get("stop")
    return options | {"stop": [stop]} if isinstance(stop, str) else options


class Generator:
    """Several prompts or texts may be strings, or sequences of token ids.

    With a `group`, its ranks split each text's tokens between them, and all get every result.
    """

    def __init__(
        self, model: ModelSource, *, group: Group | None = None, **options: Unpack[ModelOptions]
    ) -> None:
        if group and not isinstance(model, Model):
            options["threads"] = options.get("threads") or group.threads
        self.model = as_model(model, options)
        if group:
            make = partial(_core.Generator.create_split, self.model._model, group._group)
            self._generators = Pool(make, group._turn)
        else:
            self._generators = Pool(partial(_core.Generator.create, self.model._model))

    @overload
    def generate(self, prompt: str, **options: Unpack[GenerateOptions]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, prompt: Prompts, **options: Unpack[GenerateOptions]) -> list[str]: ...
    def generate(self, prompt: Prompts, **options: Unpack[GenerateOptions]) -> str | list[str]:
        """The continuation, without the prompt. Several prompts run together, and give a list."""
        texts = [each.text for each in self.complete(prompt, **options)]
        return texts[0] if isinstance(prompt, str) else texts

    def complete(self, prompts: Prompts, **options: Unpack[GenerateOptions]) -> list[Completion]:
        """Each prompt's continuation, with its tokens and why it ended."""
        results = self._generators.call(
            _core.Generator.generate, texts_or_ids(prompts), with_stop_list(options), None
        )
        return [Completion(text, ids, get_args(Finish)[end - 1]) for text, ids, end in results]

    def stream(
        self, prompt: str, **options: Unpack[GenerateOptions]
    ) -> abc.Generator[str, None, None]:
        """Yields the continuation in pieces. The work stops when this is closed or dropped."""
        with closing(self.events([prompt], **options)) as events:
            yield from (event.text for event in events if event.text)

    def events(
        self, prompts: Prompts, **options: Unpack[GenerateOptions]
    ) -> abc.Generator[GenerationEvent, None, None]:
        """Yields each token of each prompt. One prompt's come in order, and prompts interleave."""
        given = texts_or_ids(prompts)

        def work(send: Callable[[GenerationEvent], None]) -> None:
            def listen(prompt: int, text: str, token: int | None, finish: int) -> None:
                send(GenerationEvent(prompt, text, token, FINISHES[finish]))

            self._generators.call(_core.Generator.generate, given, with_stop_list(options), listen)

        return Relay(work).items()

    @overload
    def score(self, texts: str, **options: Unpack[ScoreOptions]) -> TextScore: ...  # type: ignore[overload-overlap]
    @overload
    def score(self, texts: Prompts, **options: Unpack[ScoreOptions]) -> list[TextScore]: ...
    def score(self, texts: Prompts, **options: Unpack[ScoreOptions]) -> TextScore | list[TextScore]:
        """Log-probabilities and perplexity, for each text or for one string."""
        found = self._generators.call(_core.Generator.score, texts_or_ids(texts), options)
        scores = [TextScore(ids, np.array(each, np.float32), *sums) for ids, each, *sums in found]
        return scores[0] if isinstance(texts, str) else scores

    def logits(self, ids: TokenIds) -> Floats:
        """[positions, vocabulary], by the arithmetic that generates."""
        return self._generators.call(_core.Generator.logits, id_list(ids)).numpy()
