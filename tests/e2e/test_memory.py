"""Generation at `fast` holds little more than the packed weights and the cache in use."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

PAGE_POSITIONS = 64
# Each is one token, after a space.
WORDS = ["the", "of", "old", "ship", "light", "rock", "sea", "and", "went", "night"]
# A child's peak starts from its parent's, so the parent has to be small.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Decoder:
    def __init__(self, program, folder, scratch):
        self.program, self.folder, self.scratch = program, folder, scratch
        config = json.loads((folder / "config.json").read_text())

        def setting(*names):
            return next(config[name] for name in names if name in config)

        head = setting("hidden_size", "n_embd") // setting("num_attention_heads", "n_head")
        heads = setting("num_key_value_heads", "n_head") * setting("num_hidden_layers", "n_layer")
        self.position_bytes = heads * (2 * 2 * head + 3 * 4)  # 16-bit K and V, and three scales

    def peak(self, lengths, *options):
        """The most resident bytes of a process that continues prompts of these lengths."""
        random = np.random.default_rng(0)
        prompts = self.scratch / "prompts.txt"
        prompts.write_text("".join(f" {' '.join(random.choice(WORDS, n))}\n" for n in lengths))
        command = [self.program, "generate", self.folder, "--input", prompts, "--json"]
        command += ["--precision=fast", "--max-tokens=2", "--ignore-eos", "--threads=2", *options]
        result = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, *command],
            capture_output=True,
            text=True,
            check=True,
        )
        *lines, kilobytes = result.stdout.splitlines()
        assert len(lines) == len(lengths)
        return int(kilobytes) * 1024

    def allowed(self, positions, sequences=1):
        [entry] = (self.scratch / "cache").iterdir()  # it is the packed weights
        pages = sequences * -(-(positions + 1) // PAGE_POSITIONS)
        return 1.3 * entry.stat().st_size + pages * PAGE_POSITIONS * self.position_bytes


@pytest.fixture(params=["gpt2", pytest.param("SmolLM2-135M-Instruct", marks=pytest.mark.slow)])
def decoder(request, run_model, exported, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    yield Decoder(run_model.program, exported(request.param), tmp_path)
    shutil.rmtree(tmp_path)


def test_a_first_load_and_later_ones_stay_near_the_packed_weights(decoder):
    for length in [32, 32, 126, 510, 1000]:
        assert decoder.peak([length]) < decoder.allowed(length)


def test_memory_is_flat_over_a_thousand_prompts(decoder):
    longest, together = 62, 2
    decoder.peak([1])
    lengths = np.random.default_rng(1).geometric(1 / 12, 1000).clip(max=longest)
    lengths[:together] = longest
    few, many = (decoder.peak(lengths[:n], f"--batch-size={together}") for n in [20, 1000])
    assert many < 1.01 * few
    assert many < decoder.allowed(longest, together)


@pytest.mark.slow
def test_memory_is_flat_over_prompts_of_many_pages(decoder):
    longest = 1000
    decoder.peak([1])
    lengths = [longest, *np.random.default_rng(2).integers(1, longest, 60)]
    few, many = (decoder.peak(lengths[:n], "--batch-size=1") for n in [3, len(lengths)])
    assert many < 1.01 * few
