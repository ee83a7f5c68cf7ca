"""Arrays pass without copies and stay valid, and InferenceSession follows ONNX Runtime's."""

import gc
import sys
import tracemalloc

import ingot
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from recipes.builder import Builder

from tests.e2e.oracles import TINY, OnnxRuntime, assert_close, assert_outputs_close, normal

from .graphs import passing_on, powers

TYPES = ["bool", "float16", "float32", "float64"]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture(scope="module")
def identity():
    return ingot.Session(passing_on(onnx.TensorProto.FLOAT))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_passes(dtype):
    session = ingot.Session(passing_on(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))))
    for shape in (2, 3), (), (0, 4):
        given = (np.arange(1, np.prod(shape) + 1) % 5).astype(dtype).reshape(shape)
        for value in given, torch.from_numpy(given), ingot.Tensor(given):
            np.testing.assert_array_equal(session.run({"x": value})["y"], given, strict=True)


def test_bfloat16_passes_as_a_tensor():
    session = ingot.Session(passing_on(onnx.TensorProto.BFLOAT16))
    given = torch.from_numpy(normal(0, 3, 4)).bfloat16()
    assert torch.equal(torch.from_dlpack(session.run_tensors({"x": given.T})["y"]), given.T)
    narrowed = ingot.Tensor(normal(0, 3, 4)).convert("bfloat16")
    assert (narrowed.dtype, narrowed.shape) == ("bfloat16", (3, 4))
    np.testing.assert_array_equal(session.run({"x": narrowed})["y"], given.float(), strict=True)


def test_any_layout_gives_the_same_values(identity):
    array = normal(0, 4, 6)
    unaligned = np.frombuffer(b"x" + array.tobytes(), np.float32, offset=1).reshape(4, 6)
    forms = [array.T, array[::-1, ::2], np.broadcast_to(array[0], (3, 6)), array.astype(">f4")]
    for given in *forms, unaligned, array.tolist(), array[0, 0], torch.from_numpy(array).T:
        np.testing.assert_array_equal(identity.run({"x": given})["y"], given)


def test_nothing_is_copied(identity):
    array = np.zeros(1 << 20, np.float32)
    tensor = ingot.Tensor(torch.from_numpy(array))
    for view in tensor.numpy(), np.asarray(tensor), np.from_dlpack(tensor):
        assert view.ctypes.data == array.ctypes.data
    assert torch.from_dlpack(tensor).data_ptr() == array.ctypes.data
    tracemalloc.start()  # it sees NumPy's memory, and not the library's
    try:
        result = identity.run({"x": array})["y"]
        assert tracemalloc.get_traced_memory()[1] < array.nbytes / 8
    finally:
        tracemalloc.stop()
    assert result.flags.writeable and not result.flags.owndata


def test_a_tensor_keeps_its_array_alive_and_read_only():
    array = normal(0, 100)
    array.flags.writeable = False
    references = sys.getrefcount(array)
    view = ingot.Tensor(ingot.Tensor(array)).numpy()
    assert not view.flags.writeable and sys.getrefcount(array) > references
    del view
    assert sys.getrefcount(array) == references


def test_results_outlive_later_runs_and_their_session():
    session = ingot.Session(powers(1))
    inputs = [normal(seed, 8, 8) for seed in range(6)]
    results = [session.run({"x": x})["y"][1:] for x in inputs]
    del session
    gc.collect()
    for x, result in zip(inputs, results, strict=True):
        assert_close(result, (x @ x)[1:])


def test_presents_feed_the_next_run():
    oracle, session = OnnxRuntime(TINY / "gpt2"), ingot.Session(TINY / "gpt2", precision="exact")
    ours = theirs = None
    for length in range(1, 5):
        step = [[length]], [[1] * length]
        ours = session.run(oracle.text_inputs(*step, ours))
        theirs = oracle(oracle.text_inputs(*step, theirs))
        assert_outputs_close(ours, theirs)
    assert session.model.inspect()["operators"]["Attention"] == 2


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, '"x"'),
        ({"x": None}, '"x"'),
        ({"z": np.ones(1, np.float32)}, 'no input "z"'),
        ({"x": np.ones(1)}, "float64"),
        ({"x": np.ones(1, np.complex64)}, '"x".*real numbers'),
        ({"x": np.array(["a"])}, '"x".*array of numbers'),
        ({"x": torch.ones(1, device="meta")}, '"x".*host memory'),
    ],
)
def test_bad_inputs_are_named(identity, inputs, cause):
    with pytest.raises(ingot.Error, match=cause):
        identity.run(inputs)
    assert identity.run({"x": [2]})["y"] == 2


def test_external_data_of_a_model_from_memory_comes_from_its_folder(tmp_path, monkeypatch):
    node, table = Builder(), normal(0, 4, 1024)
    node("Add", node.input("x", [1]), table, output="y")
    node.output("y", [4, 1024])
    onnx.save(node.model(), tmp_path / "model.onnx", save_as_external_data=True, location="data")
    contents = (tmp_path / "model.onnx").read_bytes()
    assert_close(ingot.Session(contents, folder=tmp_path).run({"x": [1]})["y"], table + 1)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ingot.Error, match="needs a folder"):
        ingot.Session(contents)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/data").symlink_to(tmp_path / "data")
    with pytest.raises(ingot.Error, match="outside the model's folder"):
        ingot.Session(contents, folder="inner")


def test_a_model_borrows_its_bytes_until_the_last_user_goes():
    contents = bytes(bytearray((TINY / "roberta/model.onnx").read_bytes()))
    references = sys.getrefcount(contents)
    embedder = ingot.Embedder(contents, pooling="mean")
    embedder.encode_tokens([[2, 3]])
    assert sys.getrefcount(contents) == references + 1
    del embedder
    assert sys.getrefcount(contents) == references


def script(ort, source, feed):
    """As it would be written for ONNX Runtime."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(source, sess_options=options, providers=["CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
    inputs = [*session.get_inputs(), None, *session.get_overridable_initializers()]
    names = [output.name for output in session.get_outputs()]
    facts = [each and (each.name, each.type, each.shape) for each in inputs]
    facts += [(each.name, each.type, len(each.shape)) for each in session.get_outputs()]
    chosen = session.run(output_names=names[::-1], input_feed=feed, run_options=ort.RunOptions())
    return facts, session.run(None, feed) + chosen


def with_a_default():
    node = Builder()
    node.graph.initializer.append(onnx.numpy_helper.from_array(np.array([1.0, 2.0]), "bias"))
    node(
        "Add",
        node.input("x", [None, 2], np.float64),
        node.input("bias", [2], np.float64),
        output="y",
    )
    node.output("y", [None, 2], np.float64)
    return node.model().SerializeToString()


@pytest.mark.parametrize("name", ["bert", "gpt2", "bytes"])
def test_a_script_changes_only_its_import(name):
    source, feed = with_a_default(), {"x": [[3, 4]]}
    if name != "bytes":
        source = str(TINY / name / "model.onnx")
        feed = OnnxRuntime(TINY / name).text_inputs([[2, 40, 150, 3]])
    (facts, results), expected = script(ingot, source, feed), script(onnxruntime, source, feed)
    assert facts == expected[0]
    for ours, theirs in zip(results, expected[1], strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.linalg.norm(ours - theirs) <= 0.005 * np.linalg.norm(theirs)


def test_providers_that_are_missing_are_passed_over():
    with pytest.warns(UserWarning, match="TensorrtExecutionProvider is not available"):
        session = ingot.InferenceSession(powers(1), None, [("TensorrtExecutionProvider", {})])
    assert session.get_providers() == ingot.get_available_providers()[-1:]
    with pytest.raises(ingot.Error, match='no output "z"'):
        session.run(["z"], {"x": [[2]]})


@pytest.mark.parametrize("ort", [onnxruntime, ingot])
def test_the_lesser_names_of_onnx_runtime(ort):
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    assert (options.optimized_model_filepath, run_options.log_severity_level) == ("", -1)
    options.add_free_dimension_override_by_name("n", 1)
    run_options.add_run_config_entry("key", "value")
    assert run_options.get_run_config_entry("key") == "value"
    session = ort.InferenceSession(powers(1), options, ["CPUExecutionProvider"])
    session.set_providers(["CPUExecutionProvider"])
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert len({*session.get_inputs(), *session.get_outputs()}) == 2
    assert session.run(None, {"x": np.float32([[3]])}, run_options)[0] == 9


def test_an_optimised_model_is_not_promised(tmp_path):
    options = ingot.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "out.onnx")
    with pytest.warns(UserWarning, match="is not written"):
        ingot.InferenceSession(powers(1), options)


def test_the_probe_for_a_device_is_a_model():
    from ingot._onnxruntime import identity_model

    assert ingot.Session(identity_model()).run({"x": [2]})["x"] == 2
