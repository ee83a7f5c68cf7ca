"""Each job gives its reference library's results on pretrained models, within 1e-4."""

import subprocess
import sys

import pytest
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import pipeline

from .libraries import TEXTS, assert_entities_agree, assert_same_labels, assert_within
from .oracles import TINY

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name", ["all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2"]
)
def test_embed(jobs, exported, name):
    expected = SentenceTransformer(f"sentence-transformers/{name}").encode(TEXTS, batch_size=1)
    assert_within(jobs.embed(exported(name), TEXTS), expected)


def test_of_three_length_limits_the_librarys_counts(jobs, exported):
    """This model's files say 128, 256 and 512."""
    name = "all-MiniLM-L6-v2"
    texts = [" ".join(word for word in ["river", "money", "piano"] for _ in range(150))]
    expected = SentenceTransformer(f"sentence-transformers/{name}").encode(texts)
    assert_within(jobs.embed(exported(name), texts), expected)
    for other in (128, 512):
        assert abs(jobs.embed(exported(name), texts, "--max-length", other) - expected).max() > 1e-3


def test_rerank(jobs, exported):
    query, reference = "Wo fließt der river?", CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
    expected = reference.predict([(query, text) for text in TEXTS], batch_size=1)
    assert_within(jobs.rerank(exported("ms-marco-MiniLM-L6-v2"), query, TEXTS), expected)


def test_classify(jobs, exported):
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    expected = pipeline("text-classification", name)(TEXTS, truncation=True)
    assert_same_labels(jobs.classify(exported("distilbert-sst-2"), TEXTS), expected)


def test_entities(jobs, exported):
    texts = [*TEXTS, "🙂 Wolfgang Müller-Lüdenscheidt of the BBC flew to New York."]
    assert assert_entities_agree(jobs, exported("bert-base-NER"), "dslim/bert-base-NER", texts) > 5


def test_the_benchmark_gives_a_row_for_each_job(build_dir):
    names = ["all-MiniLM-L6-v2", "ms-marco-MiniLM-L6-v2", "distilbert-sst-2", "bert-base-NER"]
    script = TINY.parents[1] / "apps/benchmarks/text_jobs.py"
    command = [sys.executable, script, "--build-dir", build_dir, "--count", "4", "--models", *names]
    rows = subprocess.check_output(command, text=True).splitlines()[2:]
    assert [row.split()[1] for row in rows] == names
