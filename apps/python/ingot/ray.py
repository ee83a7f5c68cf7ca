"""Stages for Ray Data, which run a model over a column of texts. Needs `ray[data]`."""

import os
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import ray
import ray.data

from ingot._errors import Error
from ingot._generator import Generator, ScoreOptions
from ingot._labels import Classifier
from ingot._local_ray import local_ray
from ingot._model import Contents, Location, ModelOptions
from ingot._search import Embedder

__all__ = ["Classify", "Embed", "Score", "Stage", "local_ray"]

ROWS_IN_A_BATCH = 1024
ENTITY = pa.struct(
    {
        "label": pa.string(),
        "score": pa.float32(),
        "start": pa.int64(),
        "end": pa.int64(),
        "text": pa.string(),
    }
)


def actor_threads() -> int | None:
    """One for each CPU that Ray gave this actor. None, for all of them, outside a worker."""
    if not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return None
    return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 0)))


class Stage:
    """A callable class for `map_batches` with `batch_format="pyarrow"`.

    It loads its model once, and adds its results to each table. A null text gives nulls.
    """

    def __init__(self, column: str, options: Any) -> None:
        self.column = column
        if options.get("threads") is None:
            options["threads"] = actor_threads()
        self.threads: int | None = options["threads"]

    def results(self, texts: list[str]) -> dict[str, Any]:
        """Arrow arrays by their columns' names, with a row for each text."""
        raise NotImplementedError

    def __call__(self, table: Any) -> Any:
        if not isinstance(table, pa.Table):
            raise TypeError('expected an Arrow table; pass batch_format="pyarrow" to map_batches')
        if self.column not in table.column_names:
            raise Error(f'there is no column "{self.column}" among {table.column_names}')
        texts = table[self.column].to_pylist()
        present = [text for text in texts if text is not None]
        for name, values in self.results(present).items():
            if name in table.column_names:
                raise Error(f'the table has a column "{name}" already; rename or drop it')
            if len(present) < len(texts):
                absent = np.array([text is None for text in texts])
                values = values.take(pa.array(np.cumsum(~absent) - 1, mask=absent))
            table = table.append_column(name, values)
        return table

    @classmethod
    def apply(
        cls,
        dataset: Any,
        model: Location | Contents,
        *,
        actors: int | None = None,
        cpus: int = 1,
        rows: int = ROWS_IN_A_BATCH,
        **options: Any,
    ) -> Any:
        """Gives `dataset.map_batches` of this stage, on actors of `cpus` each, `rows` at a time.

        With no number of `actors`, Ray adds them while it has room. `options` go to the stage.
        """
        if not isinstance(model, Contents) and os.path.exists(model):
            model = os.path.abspath(model)  # an actor has a working directory of its own
        return dataset.map_batches(
            cls,
            fn_constructor_args=[model],
            fn_constructor_kwargs=options,
            batch_format="pyarrow",
            batch_size=rows,
            compute=ray.data.ActorPoolStrategy(size=actors),
            num_cpus=cpus,
            num_gpus=1 if options.get("device") == "cuda" else None,
            udf_modifying_row_count=False,
        )


class Embed(Stage):
    """Adds `output`, a list of float32 of a fixed size. Takes the keywords of `Embedder`."""

    def __init__(
        self,
        model: Location | Contents,
        column: str = "text",
        output: str = "embedding",
        **options: Any,
    ) -> None:
        super().__init__(column, options)
        self.output = output
        self.embedder = Embedder(model, **options)

    def results(self, texts: list[str]) -> dict[str, Any]:
        numbers = pa.array(self.embedder.encode(texts).ravel())
        return {self.output: pa.FixedSizeListArray.from_arrays(numbers, self.embedder.dimensions)}


class Classify(Stage):
    """Adds `label`, `score` and `scores`, or `entities`. Takes the keywords of `Classifier`."""

    def __init__(self, model: Location | Contents, column: str = "text", **options: Any) -> None:
        super().__init__(column, options)
        self.classifier = Classifier(model, **options)

    def results(self, texts: list[str]) -> dict[str, Any]:
        found = self.classifier.classify(texts)
        if self.classifier.type == "tokens":
            entities = [[vars(entity) for entity in each.entities] for each in found]
            return {"entities": pa.array(entities, pa.list_(ENTITY))}
        return {
            "label": pa.array([each.label for each in found], pa.string()),
            "score": pa.array([each.score for each in found], pa.float32()),
            "scores": pa.array([each.scores for each in found], pa.list_(pa.float32())),
        }


class Score(Stage):
    """Adds `scored_tokens`, `log_probability` and `perplexity`.

    Takes the keywords of `Generator` and of its `score`.
    """

    def __init__(
        self,
        model: Location | Contents,
        column: str = "text",
        *,
        add_start_token: bool = False,
        stride: int | None = None,
        batch_size: int | None = None,
        cache_tokens: int | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        super().__init__(column, options)
        self.generator = Generator(model, **options)
        self.options = ScoreOptions(
            add_start_token=add_start_token,
            stride=stride,
            batch_size=batch_size,
            cache_tokens=cache_tokens,
        )

    def results(self, texts: list[str]) -> dict[str, Any]:
        found = self.generator.score(texts, **self.options)
        return {
            "scored_tokens": pa.array([len(each.log_probabilities) for each in found], pa.int64()),
            "log_probability": pa.array([each.log_probability for each in found], pa.float64()),
            # A text of under two tokens has none.
            "perplexity": pa.array(
                [each.perplexity for each in found], pa.float64(), from_pandas=True
            ),
        }
