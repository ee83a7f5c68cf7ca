"""Each level keeps its promise on real language models, by prompt and by single steps."""

import subprocess

import numpy as np
import pytest

POSITIONS = 1024
MEAN_KL = {"high": 2e-4, "fast": 5e-3}


@pytest.fixture(
    scope="module",
    params=[
        ("gpt2", "openai-community/gpt2"),
        ("distilgpt2", "distilbert/distilgpt2"),
        ("SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    ],
    ids=lambda names: names[0],
)
def subject(request, exported, text_dir):
    """The model's file, some ids, and PyTorch's logits for them."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name, repository = request.param
    # The benchmarks use the start of the file.
    lines = (text_dir / "paragraphs.txt").read_text().splitlines()
    ids = AutoTokenizer.from_pretrained(repository)("\n".join(lines[-60:]))["input_ids"][
        -POSITIONS:
    ]
    assert len(ids) == POSITIONS
    model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    with torch.no_grad():
        return exported(name) / "model.onnx", ids, model(torch.tensor([ids])).logits[0]


@pytest.mark.slow
@pytest.mark.parametrize("piece", [POSITIONS, 1], ids=["prompt", "steps"])
@pytest.mark.parametrize("level", ["exact", "high", "fast"])
def test_a_level_keeps_its_promise(build_dir, subject, level, piece):
    import torch

    file, ids, expected = subject
    command = [build_dir / "bin/logits_driver", file, level, str(piece)]
    output = subprocess.check_output(command, input=" ".join(map(str, ids)).encode())
    logits = torch.tensor(np.frombuffer(output, np.float32)).reshape(expected.shape)
    if level == "exact":
        error = float((logits - expected).abs().max() / expected.abs().max())
        print(f"largest error {error:.2g}")
        assert error <= 1e-4
        return
    ours, theirs = logits.log_softmax(1), expected.log_softmax(1)
    divergences = (theirs.exp() * (theirs - ours)).sum(1)
    print(f"mean KL {divergences.mean():.2g}, at the end {divergences[-256:].mean():.2g}")
    assert divergences.mean() <= MEAN_KL[level]
    assert divergences[-256:].mean() <= MEAN_KL[level]
