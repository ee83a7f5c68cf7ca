"""Labels for texts and for stretches of them, and words for their masks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias, Unpack, get_args, overload

from ingot import _core
from ingot._model import ModelOptions, ModelSource, as_model
from ingot._texts import each_text, report_cut
from ingot._threads import Pool

# In the order of ingot_classifier_type.
ClassifierType: TypeAlias = Literal["single_label", "multi_label", "regression", "tokens"]


@dataclass(frozen=True)
class Entity:
    label: str
    score: float
    start: int  # indices into the text
    end: int
    text: str


@dataclass(frozen=True)
class Classification:
    """A token classifier gives only `entities`, and any other gives none."""

    label: str  # the best
    score: float
    scores: list[float]  # in the order of Classifier.labels
    entities: list[Entity]
    truncated: bool


class Classifier:
    def __init__(
        self,
        model: ModelSource,
        *,
        max_length: int | None = None,
        batch_size: int | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        self.model = as_model(model, options)
        settings = {"max_length": max_length, "batch_size": batch_size}
        self._classifiers = Pool(partial(_core.Classifier.create, self.model._model, settings))
        self.labels = self._classifiers.call(_core.Classifier.labels)
        self.type: ClassifierType = get_args(ClassifierType)[
            self._classifiers.call(_core.Classifier.type)
        ]

    @overload
    def classify(self, texts: str) -> Classification: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, texts: Iterable[str]) -> list[Classification]: ...
    def classify(self, texts: str | Iterable[str]) -> Classification | list[Classification]:
        """A result for each text, or one for one string."""
        found = self._classifiers.call(_core.Classifier.classify, each_text(texts))
        results = [
            Classification(label, score, scores, [Entity(*each) for each in entities], truncated)
            for label, score, scores, entities, truncated in found
        ]
        report_cut(sum(result.truncated for result in results), len(results))
        return results[0] if isinstance(texts, str) else results


@dataclass(frozen=True)
class MaskCandidate:
    token: str
    id: int
    probability: float


class MaskFiller:
    def __init__(self, model: ModelSource, **options: Unpack[ModelOptions]) -> None:
        self.model = as_model(model, options)
        self._fillers = Pool(partial(_core.MaskFiller.create, self.model._model))

    def fill(self, text: str, top_k: int = 5) -> list[list[MaskCandidate]]:
        """For each mask in the text, the likeliest tokens, best first."""
        masks = self._fillers.call(_core.MaskFiller.fill, text, {"top_k": top_k})
        return [[MaskCandidate(*candidate) for candidate in mask] for mask in masks]
