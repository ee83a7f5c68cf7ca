"""What each precision level promises of its error against f32, as docs/regression.md has it."""

# As a share of the largest value.
EXACT_ERROR = 1e-4
# 1 - cosine, mean and worst, and the mean KL divergence.
PROMISES = {
    "ingot-high": {"mean": 1e-5, "worst": 1e-4, "kl": 2e-4},
    "ingot-fast": {"mean": 1e-3, "worst": 5e-3, "kl": 5e-3},
}
