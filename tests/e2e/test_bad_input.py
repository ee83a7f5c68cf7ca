"""Bad input ends with status 2, one message with the culprit and the cause, and no output."""

import numpy as np
import onnx
import pytest
from recipes.builder import Builder

from .oracles import TINY, OnnxRuntime, normal

BERT, ENCODER, GPT2 = TINY / "bert", TINY / "bert-opset11", TINY / "gpt2"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5' * 64}\nsize 90387606\n"
TOO_LONG = "the " * 70


def text_inputs(folder, ids=(2, 40, 150, 3)):
    return OnnxRuntime(folder).text_inputs([ids])


def model_prefix(fraction):
    contents = (BERT / "model.onnx").read_bytes()
    return contents[: int(len(contents) * fraction)]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        pytest.param(b"", "empty", id="empty"),
        pytest.param(model_prefix(0.01), "truncated", id="cut-in-the-nodes"),
        pytest.param(model_prefix(0.9), "truncated", id="cut-in-the-weights"),
        pytest.param(LFS_POINTER.encode(), "LFS", id="lfs-pointer"),
        pytest.param(
            b"<!DOCTYPE html><title>Not found</title>", r"not .*\bONNX (model|file)", id="web-page"
        ),
        pytest.param(b'{"model_type": "bert"}', r"not .*\bONNX (model|file)", id="json"),
    ],
)
def test_a_file_that_is_no_model(graphs, run_model, tiny_copy, contents, cause):
    folder = tiny_copy("bert-opset11")
    (folder / "model.onnx").write_bytes(contents)
    message = {"naming": ["model.onnx"], "cause": [cause]}
    graphs.refuses(folder / "model.onnx", text_inputs(ENCODER), **message)
    run_model.refuses("inspect", folder, **message)
    run_model.refuses("embed", folder, "a text", **message)


def test_a_missing_model(graphs, tmp_path):
    graphs.refuses(tmp_path / "absent.onnx", text_inputs(BERT), naming=["absent.onnx"])


def test_unsupported_operators_are_listed_at_once(graphs):
    node = Builder()
    x = node("Det", node("Relu", node.input("x", [2, 3, 3])))
    x = node("Burnish", node("Anneal", x, domain="org.example"), domain="org.example")
    node.output(x, [2])
    names = ["graph.onnx", "Det", "Anneal", "Burnish"]
    graphs.refuses(node.model(), {"x": normal(0, 2, 3, 3)}, naming=names, cause=["support"])


def test_an_unknown_attribute_is_named(graphs):
    node = Builder()
    node.output(node("FastGelu", node.input("x", [4]), domain="com.microsoft", temper=1), [4])
    graphs.refuses(node.model(), {"x": normal(0, 4)}, naming=["temper"])


def test_a_missing_input(graphs):
    inputs = text_inputs(BERT)
    del inputs["input_ids"]
    graphs.refuses(BERT, inputs, naming=["input_ids"], cause=["missing|not given|no value"])


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        pytest.param(np.ones((1, 4), np.float32), [r"i(nt)?64", r"f32|float"], id="type"),
        pytest.param(np.ones(4, np.int64), [r"rank|dimension|shape|axes"], id="rank-too-low"),
        pytest.param(np.ones((1, 1, 4), np.int64), [r"rank|dimension|shape|axes"], id="rank-high"),
    ],
)
def test_an_input_of_the_wrong_kind(graphs, value, cause):
    inputs = text_inputs(BERT) | {"input_ids": value}
    graphs.refuses(BERT, inputs, naming=["input_ids"], cause=cause)


def test_a_past_with_the_wrong_number_of_heads(graphs):
    name = "past_key_values.1.value"
    inputs = text_inputs(GPT2) | {name: np.zeros((1, 7, 0, 16), np.float32)}
    graphs.refuses(GPT2, inputs, naming=[name], cause=[r"\b7\b"])


@pytest.mark.parametrize("token", [300, -301, 2**30])
@pytest.mark.parametrize("name", ["bert", "bert-optimised", "gpt2", "llama"])
def test_a_token_outside_the_vocabulary(graphs, name, token):
    inputs = text_inputs(TINY / name, [2, token, 3])
    graphs.refuses(TINY / name, inputs, naming=["input_ids"], cause=[str(token)])


@pytest.mark.parametrize("name", ["bert", "bert-opset11", "gpt2"])
def test_more_positions_than_the_model_has(graphs, name):
    inputs = text_inputs(TINY / name, [7] * 65)
    graphs.refuses(TINY / name, inputs, cause=["input_ids|position_ids", "position", r"\b6[34]\b"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["generate", GPT2, TOO_LONG],
        ["fill-mask", BERT, TOO_LONG + "[MASK]"],
        ["embed", ENCODER, TOO_LONG, "--max-length", 100],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_text_longer_than_the_model_takes(run_model, arguments):
    run_model.refuses(*arguments, cause=[r"\b64\b"])


@pytest.mark.parametrize(
    "sequence",
    [b"\xff", b"caf\xe9 noir", b"\xe2\x82", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"],
    ids=["stray", "latin-1", "cut", "overlong", "surrogate", "too-large"],
)
@pytest.mark.parametrize(
    ("command", "folder"), [("tokenize", BERT), ("embed", ENCODER), ("generate", GPT2)]
)
def test_invalid_utf8_with_its_line(run_model, tmp_path, command, folder, sequence):
    path = tmp_path / "texts.txt"
    path.write_bytes(b"the mill\n\nthe " + sequence + b"\nthe river\n")
    cause = ["UTF-8", r"line 3\b|txt:3\b"]
    run_model.refuses(command, folder, "--input", path, naming=["texts.txt"], cause=cause)


def test_invalid_utf8_in_an_argument(run_model):
    run_model.refuses("tokenize", BERT, b"caf\xe9", cause=["UTF-8"])


def test_a_late_failure_leaves_the_old_output(run_model, tmp_path):
    texts, output = tmp_path / "texts.txt", tmp_path / "vectors.npy"
    texts.write_bytes(b"the mill\n" * 5000 + b"\xff\n")
    output.write_bytes(b"earlier result")
    run_model.refuses("embed", ENCODER, "--input", texts, "-o", output, naming=["5001"])
    assert output.read_bytes() == b"earlier result"
    assert set(tmp_path.iterdir()) == {texts, output}


@pytest.mark.parametrize("keep", [0, 20, -8], ids=["empty", "in-the-header", "in-the-data"])
def test_a_truncated_array(run_model, tmp_path, keep):
    path = tmp_path / "pixels.npy"
    np.save(path, normal(0, 1, 3, 12, 12))
    path.write_bytes(path.read_bytes()[:keep])
    run_model.refuses("run", TINY / "vit", "-i", f"pixel_values={path}", naming=["pixels.npy"])


def test_an_output_that_cannot_be_written(run_model, tmp_path):
    output = tmp_path / "absent/vectors.npy"
    run_model.refuses("embed", ENCODER, "a text", "-o", output, naming=["vectors.npy"])


def test_a_missing_tokenizer(run_model, tiny_copy):
    folder = tiny_copy("gpt2")
    (folder / "tokenizer.json").unlink()
    run_model.refuses("generate", folder, "a text", naming=["tokenizer.json"])


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        (["embed", ENCODER, "a text", "--precision", "rough"], "rough"),
        (["embed", ENCODER, "a text", "--pooling", "median"], "median"),
        (["embed", ENCODER, "a text", "--polling=mean"], "--polling"),
        (["generate", GPT2, "a text", "--temperature=-1"], "temperature"),
    ],
)
def test_bad_usage(run_model, arguments, culprit):
    result = run_model(*arguments, status=2)
    assert result.stdout == ""
    assert culprit in result.stderr


def test_a_bad_default_of_a_function_s_attribute(run_model, tmp_path):
    """It is met after the function's body is built, which must then be freed once."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17, "own": 1]>
        g (float[1] x) => (float[1] y) { y = own.f(x) }
        <domain: "own", opset_import: ["": 17]> f (a) => (b) { b = Identity(a) }""")
    short = onnx.TensorProto(data_type=onnx.TensorProto.FLOAT, dims=[3], float_data=[1])
    model.functions[0].attribute_proto.append(onnx.helper.make_attribute("t", short))
    onnx.save(model, tmp_path / "model.onnx")
    run_model.refuses("inspect", tmp_path, naming=['function "f"', "3 elements"])
