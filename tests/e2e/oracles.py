"""Independent results to compare with: ONNX Runtime unoptimised, `tokenizers` and NumPy."""

import json
from pathlib import Path

import numpy as np
import onnx
from recipes.layout import unoptimised_session
from tokenizers import Tokenizer

TINY = Path(__file__).resolve().parents[2] / "models/tiny"
EXACT = ("--precision", "exact")
EXACT_TOLERANCE = 1e-4
LOWEST = float(np.finfo(np.float32).min)


def assert_close(actual, expected, name="value", tolerance=EXACT_TOLERANCE):
    """The promise of `exact`: within a fraction of the largest value."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, name
    assert np.isfinite(expected).all(), f"the reference for {name} is not finite"
    bound = tolerance * float(np.abs(expected).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, err_msg=name)


def assert_outputs_close(actual, expected, tolerance=EXACT_TOLERANCE):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        assert actual[name].dtype == value.dtype, name
        assert_close(actual[name], value, name, tolerance)


class OnnxRuntime:
    def __init__(self, model):
        if not isinstance(model, onnx.ModelProto):
            model = next(Path(model).glob("**/model.onnx"))
        self.session = unoptimised_session(model)
        self.inputs = {value.name: value.shape for value in self.session.get_inputs()}

    def __call__(self, inputs):
        names = [value.name for value in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, inputs), strict=True))

    def text_inputs(self, ids, mask=None, past=None):
        """`mask` covers the past too. `past` is an earlier call's outputs."""
        ids = np.array(ids, np.int64)
        mask = np.ones_like(ids) if mask is None else np.array(mask, np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.maximum(mask.cumsum(1) - 1, 0)[:, -ids.shape[1] :],
        }
        for name, shape in self.inputs.items():
            if name.startswith("past_key_values"):
                empty = np.zeros((len(ids), shape[1], 0, shape[3]), np.float32)
                known[name] = past[name.replace("past_key_values", "present")] if past else empty
        return {name: known[name] for name in self.inputs}

    def first_output(self, ids):
        """For one text alone, which defines its result."""
        return next(iter(self(self.text_inputs([ids])).values()))[0]


def load_tokenizer(folder, max_length=None):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if max_length:
        tokenizer.enable_truncation(max_length)
    return tokenizer


POOLINGS = {
    "mean": lambda states: states.mean(0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(0),
    "last": lambda states: states[-1],
}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def pooled(folder, texts, pooling="mean", max_length=None):
    model, tokenizer = OnnxRuntime(folder), load_tokenizer(folder, max_length)
    states = (model.first_output(tokenizer.encode(text).ids) for text in texts)
    return np.stack([POOLINGS[pooling](each) for each in states])


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def write_jsonl(path, texts):
    """Gives the arguments that read them back. Unlike plain lines, these can hold any text."""
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return ["--input", path, "--text-field", "text"]


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
