"""The tiny models through `run-model --device cuda`: on the shim, and on a GPU if there is one."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

TINY = Path(__file__).resolve().parents[2] / "models/tiny"
CUDA = ("--device", "cuda")
# A half-precision file's outputs are rounded beyond what `exact` promises.
NAMES = sorted(path.name for path in TINY.iterdir() if "fp16" not in path.name)
FLOAT_NAMES = [name for name in NAMES if "quantised" not in name]
DECODERS = sorted(path.parent.name for path in TINY.glob("*/greedy.json"))
TEXTS = ["A", "The smith heats the iron", "", "It rained for three days, and the road " * 2]


def load_from(folder, build_dir, monkeypatch):
    """The library looks for the module beside itself, so make run-model use a copy of it."""
    library = shutil.copy(next(build_dir.glob("lib/libingot.so.*")), folder)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")


@pytest.fixture(scope="session")
def why_no_gpu(build_dir):
    command = [build_dir / "bin/run-model", "inspect", TINY / "bert", *CUDA]
    return subprocess.run(command, capture_output=True, text=True).stderr


@pytest.fixture(params=["shim", "gpu"])
def on_device(request, run_model, build_dir, tmp_path, monkeypatch, why_no_gpu):
    if request.param == "shim":
        shutil.copy(build_dir / "tests/cuda/libingot_cuda.so", tmp_path)
        load_from(tmp_path, build_dir, monkeypatch)
    elif why_no_gpu:
        pytest.skip(why_no_gpu)
    return run_model


@pytest.mark.parametrize(("precision", "names"), [("exact", NAMES), ("high", FLOAT_NAMES)])
def test_recorded_outputs(on_device, precision, names):
    folders = [TINY / name for name in names]
    result = on_device("check", *folders, *CUDA, "--precision", precision)
    assert result.stdout.endswith(" passed, 0 failed\n")


@pytest.mark.parametrize("precision", ["exact", "high"])
@pytest.mark.parametrize("name", DECODERS)
def test_greedy_decoding(on_device, name, precision):
    cases = json.loads((TINY / name / "greedy.json").read_text())
    # Later tokens have margins that only `exact` is sure to keep.
    count = 16 if precision == "exact" else 4
    options = ["--temperature", 0, "--max-tokens", count, "--ignore-eos", "--precision", precision]
    prompts = [case["prompt"] for case in cases]
    lines = on_device.json_lines("generate", TINY / name, *prompts, *options, *CUDA, "--json")
    assert [line["tokens"] for line in lines] == [case["tokens"][:count] for case in cases]


@pytest.mark.parametrize("name", ["bert-opset11", "roberta", "mpnet", "t5-encoder"])
def test_embeddings_of_a_ragged_batch(on_device, tmp_path, name):
    def embed(*options):
        on_device(
            "embed", TINY / name, *TEXTS, "--pooling", "mean", *options, "-o", tmp_path / "e.npy"
        )
        return np.load(tmp_path / "e.npy").astype(np.float64)

    expected = embed("--precision", "exact")
    assert np.abs(embed(*CUDA, "--precision", "exact") - expected).max() < 1e-4 * expected.max()
    found = embed(*CUDA)
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    assert ((found * expected).sum(1) / lengths).mean() > 0.99999


@pytest.mark.parametrize("name", NAMES)
def test_nothing_runs_on_the_cpu(on_device, name):
    report = on_device("inspect", TINY / name, *CUDA).stdout
    # A quantised file keeps f32, which has no tiled kernel.
    assert ("attend_by_query" if "quantised" in name else "attend_in_tiles") in report
    assert "on the CPU" not in report


def test_no_device_is_an_error(run_model, build_dir, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    built = (build_dir / "lib/libingot_cuda.so").exists()
    cause = "no NVIDIA driver|no device" if built else "cannot be loaded"
    run_model.refuses("inspect", TINY / "bert", *CUDA, cause=[cause])


def test_no_module_is_an_error(run_model, build_dir, tmp_path, monkeypatch):
    load_from(tmp_path, build_dir, monkeypatch)
    run_model.refuses("inspect", TINY / "bert", *CUDA, naming=["libingot_cuda.so"])
