"""All handles of a model have the same settings, whatever becomes of its folder."""

import json
import shutil

import ingot
import numpy as np
import pytest

from tests.e2e.oracles import TINY, normal
from tests.e2e.test_hub import with_dense

TEXT = "the mill"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An encoder with a prompt and a Dense layer, at the relative path "model"."""
    folder = shutil.copytree(TINY / "bert-opset11", tmp_path / "model")
    prompts = json.dumps({"prompts": {"q": "iron "}, "default_prompt_name": "q"}).encode()
    files = with_dense(normal(0, 6, 32)) | {"config_sentence_transformers.json": prompts}
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    monkeypatch.chdir(tmp_path)
    return folder


def load(from_memory, folder):
    if from_memory:
        return ingot.Model((folder / "model.onnx").read_bytes(), folder=folder.name)
    return ingot.Model(folder.name)


def replace(folder):
    shutil.rmtree(folder)
    shutil.copytree(TINY / "bert-opset11", folder, copy_function=shutil.copy)


@pytest.mark.parametrize("from_memory", [False, True])
def test_the_working_folder_may_change(folder, monkeypatch, from_memory):
    expected = ingot.Embedder(folder).encode(TEXT)
    model = load(from_memory, folder)
    monkeypatch.chdir(folder / "1_Pooling")
    np.testing.assert_array_equal(ingot.Embedder(model).encode(TEXT), expected)


@pytest.mark.parametrize("change", [shutil.rmtree, replace])
def test_later_handles_agree_with_the_first(folder, change):
    first = ingot.Embedder(folder)
    change(folder)
    np.testing.assert_array_equal(ingot.Embedder(first.model).encode(TEXT), first.encode(TEXT))


def test_overlapping_calls_keep_the_generation_config(tmp_path):
    folder = shutil.copytree(TINY / "llama", tmp_path / "model")
    (folder / "generation_config.json").write_text('{"max_new_tokens": 3}')
    generator = ingot.Generator(folder)
    expected = generator.complete("A")
    shutil.rmtree(folder)
    stream = generator.events("A", max_tokens=60, ignore_eos=True)
    next(stream)
    assert generator.complete("A") == ingot.Generator(generator.model).complete("A") == expected
    stream.close()


@pytest.mark.parametrize(
    ("from_memory", "change"), [(False, shutil.rmtree), (False, replace), (True, shutil.rmtree)]
)
def test_a_first_read_that_is_too_late_takes_no_defaults(folder, from_memory, change):
    model = load(from_memory, folder)
    change(folder)
    with pytest.raises(ingot.Error, match="removed or replaced"):
        ingot.Embedder(model, pooling="mean")
