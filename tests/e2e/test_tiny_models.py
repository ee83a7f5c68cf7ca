"""Every committed tiny model gives its recorded outputs, and all of its attention fuses."""

import onnx
import pytest
from recipes import layout

from .oracles import TINY, assert_outputs_close

NAMES = sorted(path.parent.name for path in TINY.glob("*/model.onnx"))
HALF = "bert-fp16"
LAYERS = 2
FUSION = pytest.mark.parametrize("fusion", [[], ["--no-fusion"]], ids=["fused", "unfused"])


def recorded(name):
    """Each data set, as inputs and expected outputs."""
    graph = onnx.load(TINY / name / "model.onnx")
    roles = layout.input_names(graph), layout.output_names(graph)
    for tensors in layout.load_data_sets(TINY / name):
        yield [{name: tensors[name] for name in names} for names in roles]


@FUSION
@pytest.mark.parametrize("name", [name for name in NAMES if name != HALF])
def test_check_passes(run_model, name, fusion):
    summary = run_model("check", TINY / name, *fusion).stdout.splitlines()[-1]
    assert summary.endswith(" passed, 0 failed")
    assert int(summary.split()[0]) > 0


@pytest.mark.parametrize("level", ["high", "fast"])
def test_each_level_keeps_its_promise(run_model, level):
    """Quantised files too, where any change of arithmetic moves values by whole steps."""
    assert run_model("check", TINY, "--precision", level).stdout.endswith(" passed, 0 failed\n")


@pytest.mark.parametrize("name", NAMES)
def test_run_gives_every_recorded_output(graphs, name):
    # fp16 rounds each tensor to 2^-11. ONNX Runtime's error on this file is 1e-3.
    tolerance = 4e-3 if name == HALF else 1e-4
    for inputs, expected in recorded(name):
        assert_outputs_close(graphs.run(TINY / name, inputs), expected, tolerance)


@FUSION
def test_check_takes_tolerances(run_model, fusion):
    result = run_model("check", TINY / HALF, "--rtol", "0", "--atol", "0.015", *fusion)
    assert result.stdout.endswith(" passed, 0 failed\n")


@pytest.mark.parametrize("name", NAMES)
def test_all_attention_fuses(graphs, name):
    graphs.fuses_attention(TINY / name, LAYERS)


@pytest.mark.parametrize(
    "name", ["bert-opset11", "bert-dynamo18", "gpt2", "gpt2-eager", "llama", "t5-encoder"]
)
def test_all_norms_fuse(graphs, name):
    operators = graphs.operators(TINY / name)
    assert operators["LayerNorm"] == 2 * LAYERS + 1
    assert "Reduce" not in operators


@pytest.mark.parametrize("name", ["bert-opset11", "bert-dynamo18", "gpt2"])
def test_q_k_and_v_share_a_matmul(graphs, name):
    output_head = name == "gpt2"
    assert graphs.operators(TINY / name)["MatMul"] == 4 * LAYERS + output_head


def test_no_fusion_leaves_softmax(graphs):
    operators = graphs.operators(TINY / "bert", "--no-fusion")
    assert operators["Softmax"] == LAYERS
    assert "Attention" not in operators


def test_check_fails_on_one_wrong_value(run_model, tiny_copy):
    folder = tiny_copy("bert")
    path = folder / "test_data_set_1/output_0.pb"
    logits = onnx.numpy_helper.to_array(onnx.load_tensor(path)).copy()
    logits[-1, -1, -1] += 0.05
    onnx.save_tensor(onnx.numpy_helper.from_array(logits, "logits"), path)
    result = run_model("check", TINY / "gpt2", folder, status=1)
    assert result.stdout.endswith(" passed, 1 failed\n")
