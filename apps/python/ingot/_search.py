"""The two steps of a search: embedding and reranking."""

from collections.abc import Iterable
from functools import partial
from typing import Literal, NamedTuple, TypeAlias, Unpack

import numpy as np

from ingot import _core
from ingot._errors import Error
from ingot._model import ModelOptions, ModelSource, as_model
from ingot._tensor import Floats
from ingot._texts import TokenIds, each_text, id_list, report_cut
from ingot._threads import Pool

Pooling: TypeAlias = Literal["mean", "cls", "max", "last", "mean_sqrt_length", "weighted_mean"]


class Embedder:
    """A vector for each text. What is None comes from the model's files, and is never guessed."""

    def __init__(
        self,
        model: ModelSource,
        *,
        pooling: Pooling | None = None,
        normalize: bool | None = None,
        max_length: int | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        batch_size: int | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        self.model = as_model(model, options)
        settings = {
            "pooling": pooling,
            "normalize": normalize,
            "max_length": max_length,
            "prompt": prompt,
            "prompt_name": prompt_name,
            "dimensions": dimensions,
            "batch_size": batch_size,
        }
        self._embedders = Pool(partial(_core.Embedder.create, self.model._model, settings))
        self._dimensions = self._embedders.call(_core.Embedder.dimensions)

    @property
    def dimensions(self) -> int:
        return self._dimensions

    def encode(self, texts: str | Iterable[str]) -> Floats:
        """A row for each text, or one vector for one string."""
        given = each_text(texts)
        vectors: Floats = np.empty((len(given), self._dimensions), np.float32)
        report_cut(self._embedders.call(_core.Embedder.encode, given, vectors), len(given))
        return vectors[0] if isinstance(texts, str) else vectors

    def encode_tokens(self, texts: Iterable[TokenIds]) -> Floats:
        """A row for each sequence of ids, which are taken as they are."""
        given = [id_list(ids) for ids in texts]
        vectors: Floats = np.empty((len(given), self._dimensions), np.float32)
        self._embedders.call(_core.Embedder.encode_tokens, given, vectors)
        return vectors


class RankedText(NamedTuple):
    index: int  # type: ignore[assignment]  # the command's name for it hides tuple.index
    score: float


class Reranker:
    """Scores texts against a query. `logits` leaves out the model's activation."""

    def __init__(
        self,
        model: ModelSource,
        *,
        max_length: int | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        logits: bool = False,
        batch_size: int | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        self.model = as_model(model, options)
        settings = {
            "logits": logits,
            "batch_size": batch_size,
            "max_length": max_length,
            "prompt": prompt,
            "prompt_name": prompt_name,
        }
        self._rerankers = Pool(partial(_core.Reranker.create, self.model._model, settings))

    def score(self, query: str, texts: Iterable[str]) -> Floats:
        """In the texts' order."""
        given = each_text(texts)
        scores: Floats = np.empty(len(given), np.float32)
        report_cut(self._rerankers.call(_core.Reranker.score, query, given, scores), len(given))
        return scores

    def rank(self, query: str, texts: Iterable[str], top_k: int | None = None) -> list[RankedText]:
        """Best first. Equal scores keep their texts' order."""
        if top_k is not None and top_k < 0:
            raise Error(f"top_k cannot be {top_k}")
        scores = self.score(query, texts)
        order = np.argsort(-scores, kind="stable")[:top_k]
        return list(map(RankedText, order.tolist(), scores[order].tolist()))
