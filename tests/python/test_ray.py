"""The stages for Ray Data: on Arrow tables, and on a real Ray on loopback."""

import importlib
import os
import signal
from pathlib import Path

import ingot
import numpy as np
import pytest

from tests.e2e.oracles import TINY

pytestmark = pytest.mark.slow
pa = pytest.importorskip("pyarrow")

EXAMPLE = Path(__file__).resolve().parents[2] / "apps/examples/embed_parquet.py"
ENCODER = TINY / "bert-opset11"
WORDS = ["the", "miller", "weighs", "grain", "iron", "road", "hammer"]
TEXTS = [" ".join(np.random.default_rng(row).choice(WORDS, row % 9)) for row in range(2000)]
TABLE = pa.table({"row": range(len(TEXTS)), "text": TEXTS})


@pytest.fixture(scope="module", autouse=True)
def environment(build_dir, tmp_path_factory):
    """Ray would take the user's own token from the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PYTHONPATH", str(build_dir / "python"))
        yield


@pytest.fixture(scope="module")
def stages():
    pytest.importorskip("ray")
    return importlib.import_module("ingot.ray")


@pytest.fixture(scope="module")
def dataset(stages):
    import ray

    with stages.local_ray(2):
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        yield ray.data.from_arrow([TABLE.slice(at, 200) for at in range(0, len(TABLE), 200)])


def assert_every_row_once(rows):
    rows = sorted(rows, key=lambda row: row["row"])
    assert [(row["row"], row["text"]) for row in rows] == list(enumerate(TEXTS))
    vectors = np.array([row["embedding"] for row in rows], np.float32)
    np.testing.assert_array_equal(vectors, ingot.Embedder(ENCODER).encode(TEXTS))


def test_each_stage_adds_its_columns_and_passes_nulls_on(stages):
    text = "the miller weighs the grain"
    table = pa.table({"body": pa.array([None, text, None, ""], pa.large_string())})
    labels = ingot.Classifier(TINY / "distilbert").classify(text)
    entities = ingot.Classifier(TINY / "bert-entities").classify(text).entities
    score = ingot.Generator(TINY / "gpt2").score(text, add_start_token=True)
    expected = {
        stages.Embed(ENCODER, "body", "vector", dimensions=4): {
            "vector": ingot.Embedder(ENCODER, dimensions=4).encode(text).tolist()
        },
        stages.Classify(TINY / "distilbert", "body"): {
            name: getattr(labels, name) for name in ("label", "score", "scores")
        },
        stages.Classify(TINY / "bert-entities", "body"): {"entities": list(map(vars, entities))},
        stages.Score(TINY / "gpt2", "body", add_start_token=True): {
            "scored_tokens": len(score.tokens) - 1,
            "log_probability": score.log_probability,
            "perplexity": score.perplexity,
        },
    }
    for stage, columns in expected.items():
        found = stage(table)
        nulls = dict.fromkeys(["body", *columns])
        assert found.to_pylist()[:3] == [nulls, {"body": text, **columns}, nulls]
        assert stage(table[:0]).schema == stage(table[:1]).schema == found.schema
        with pytest.raises(ingot.Error, match="already"):
            stage(found)
    with pytest.raises(ingot.Error, match='no column "body"'):
        stage(TABLE)


def test_the_example_embeds_parquet_into_parquet(python, tmp_path):
    from pyarrow import parquet

    with_null = pa.concat_tables([TABLE, pa.table([[-1], [None]], schema=TABLE.schema)])
    parquet.write_table(with_null, tmp_path / "texts.parquet")
    arguments = [EXAMPLE, ENCODER, "texts.parquet", "vectors"]
    python(*arguments, "--actors", 2, cwd=tmp_path)
    null, *rows = parquet.read_table(tmp_path / "vectors").sort_by("row").to_pylist()
    assert null == {"row": -1, "text": None, "embedding": None}
    assert_every_row_once(rows)
    assert "already exists" in python(*arguments, cwd=tmp_path, status=1).stderr


def test_the_example_joins_a_cluster_by_its_address(python, dataset, tmp_path):
    import ray
    from pyarrow import parquet

    dataset.write_parquet(tmp_path / "texts")
    address = ray.get_runtime_context().gcs_address
    options = ["--address", address, "--actors", 2]
    python(EXAMPLE, ENCODER, tmp_path / "texts", tmp_path / "vectors", *options)
    assert_every_row_once(parquet.read_table(tmp_path / "vectors").to_pylist())


def test_an_actor_killed_midway_loses_no_row(stages, dataset, tmp_path):
    class Doomed(stages.Embed):
        batches = 0

        def results(self, texts):
            assert self.threads == 1
            self.batches += 1
            (tmp_path / f"actor {os.getpid()}").touch()
            if self.batches == 6 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().results(texts)

    assert_every_row_once(Doomed.apply(dataset, ENCODER, actors=2, rows=50).take_all())
    assert (tmp_path / "killed").exists() and len(list(tmp_path.glob("actor *"))) >= 2


def test_an_actor_has_a_thread_for_each_cpu(stages, dataset):
    class Counting(stages.Score):
        def results(self, texts):
            return super().results(texts) | {"threads": pa.array([self.threads] * len(texts))}

    rows = Counting.apply(dataset, TINY / "gpt2", cpus=2).take_all()
    assert len(rows) == len(TEXTS) and {row["threads"] for row in rows} == {2}
