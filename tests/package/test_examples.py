"""The examples in C and C++, as Ingot's own build makes them."""

import subprocess

import pytest

from .jobs import ENCODER, ROOT, check_search, check_stream

MODELS = ROOT / "models"


def run(*command):
    return subprocess.check_output(command, text=True)


def test_semantic_search_ranks_as_onnx_runtime_does(build_dir, tmp_path):
    check_search(run, build_dir / "bin/semantic-search", MODELS, tmp_path)


def test_streaming_gives_pytorchs_text(build_dir):
    check_stream(run, build_dir / "bin/stream-text", MODELS)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["semantic-search"], "usage"),
        (["semantic-search", MODELS / ENCODER, "/absent.txt", "a"], "cannot read /absent.txt"),
        (["semantic-search", "/absent.onnx", __file__, "a"], "/absent.onnx"),
        (["stream-text"], "usage"),
        (["stream-text", "/absent.onnx", "a"], "/absent.onnx"),
    ],
)
def test_bad_input_is_named(build_dir, command, message):
    program, *arguments = command
    result = subprocess.run([build_dir / "bin" / program, *arguments], capture_output=True)
    assert (result.returncode, result.stdout) == (2, b"")
    assert message in result.stderr.decode()
