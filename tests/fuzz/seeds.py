"""Makes the fuzzers' seeds: pieces of the tiny models, their tokenizers, and their test arrays."""

import base64
import io
import json
import random
import struct

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser

from ..conftest import ROOT
from ..tokenizer import test_against_tokenizers as parts

TINY = ROOT / "models/tiny"
WEIGHT_BYTES = 4 << 16  # of the file that onnx_fuzzer.cpp writes
WHOLE_MODELS = ["megatron", "megatron-gpt2", "bert-optimised", "gpt2-dynamo23", "llama-dynamo23"]
# What no tiny model has.
RARE_NODES = [
    'y = Resize <mode = "cubic", antialias = 1> (x, , scales)',
    'y = Resize <coordinate_transformation_mode = "tf_crop_and_resize"> (x, roi, , sizes)',
    'y = Pad <mode = "reflect"> (x, pads)',
    'y = Einsum <equation = "abcd,abed->ace"> (x, x)',
    "y = Conv <group = 1, pads = [1, 0, 1, 0], strides = [2, 1]> (x, x)",
    "i = ArgMax <axis = 2> (x)  g = GatherElements(x, i)  y = ScatterElements(x, i, g)",
    "g = GatherND(x, sizes)  y = ScatterND(x, sizes, g)",
    "y = TensorScatter(x, x)",
    "t = Tile(x, sizes)  y = Trilu(t)",
    "y, k, v = Attention <is_causal = 1> (x, x, x, , x, x)",
    "y = com.microsoft.MultiHeadAttention <num_heads = 2> (rows, rows, rows)",
    "y, k, v = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 2>"
    " (rows, rows, rows, , , last, length)",
    "y = com.microsoft.MatMulNBits <K = 16, N = 4, block_size = 16, bits = 2> (rows, u, scales)",
    "q, s, z = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, s, z)",
    "c = Cast <to = 9> (length)  y = If <then_branch = t () => (w) { w = local.Twice(x) },"
    " else_branch = e () => (x) {}> (c)",
]
RARE_MODEL = """<ir_version: 10, opset_import: ["": 24, "com.microsoft": 1, "local": 1]>
g (float[a, 2, b, 4] x, float[1, 3, 16] rows) => (float[] out)
  <float[4] scales = {1, 1, 0.5, 2}, float[8] roi = {0, 0, 0, 0, 1, 1, 1, 0.5},
   int64[4] sizes = {1, 1, 2, 3}, int64[8] pads = {0, 0, 1, 2, 0, 0, 1, -1}, int32[1] last = {2},
   int32 length = {3}, uint8[4, 1, 4] u = {1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6}>
  { NODES  out = Cast <to = 1> (y) }
<domain: "local", opset_import: ["": 24]> Twice (p) => (q) { q = Add(p, p) }"""


def recorded_inputs(folder):
    files = sorted(folder.glob("test_data_set_0/input_*.pb"))
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in map(onnx.load_tensor, files)}


def all_values(model, inputs):
    """Every tensor of the main graph, as ONNX Runtime computes it."""
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output if name]
    opened.graph.ClearField("output")
    opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(opened.SerializeToString(), options)
    return inputs | dict(zip(names, session.run(None, inputs), strict=True))


def small_tensor(name, array):
    """Few elements go in the typed fields, and many are read from the fuzzer's own file."""
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    if array.size <= 16 or (array.dtype.kind in "ib" and array.itemsize != 1):
        return helper.make_tensor(name, kind, array.shape, array.flatten())
    tensor = onnx.TensorProto(name=name, data_type=kind, dims=array.shape, data_location="EXTERNAL")
    offset = random.Random(name).randrange(0, WEIGHT_BYTES - array.nbytes, 4)
    tensor.external_data.add(key="location", value="weights")
    tensor.external_data.add(key="offset", value=str(offset))
    return tensor


def piece_of(model, nodes, values):
    """Some consecutive nodes as a model, with short names. What they read becomes its inputs."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    ports = {port.name: port for port in model.graph.input}
    graph, names, unread = onnx.GraphProto(), {"": ""}, {}

    def define(name):
        names[name] = short = name if name in ports else f"{len(names):x}"
        array = constants[name] if name in constants else np.asarray(values[name])
        if name in ports:
            graph.input.append(ports[name])
        elif name in constants or (array.size <= 8 and array.ndim < 2):
            graph.initializer.append(small_tensor(short, array))
        else:
            shape = [size if size % 4 == 0 or size == 1 else f"n{size}" for size in array.shape]
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(short, kind, shape))

    for node in nodes:
        for name in node.input:
            unread.pop(name, None)
            if name not in names:
                define(name)
        for name in filter(None, node.output):
            names[name] = unread[name] = f"{len(names):x}"
        inputs, outputs = ([names[name] for name in side] for side in (node.input, node.output))
        graph.node.add(
            op_type=node.op_type, domain=node.domain, input=inputs, output=outputs
        ).attribute.extend(node.attribute)
    for name, short in unread.items():  # a cast lets a mutation change the type
        output = name if name.startswith("present") else f"y{short}"
        graph.node.append(helper.make_node("Cast", [short], [output], to=onnx.TensorProto.FLOAT))
        graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None))
    return helper.make_model(graph, opset_imports=model.opset_import).SerializeToString()


def onnx_seeds():
    seen = set()
    for folder in sorted(TINY.iterdir()):
        model = onnx.load(folder / "model.onnx")
        nodes = list(model.graph.node)
        if any(node.op_type == "If" for node in nodes):
            continue
        values = all_values(model, recorded_inputs(folder))
        if folder.name in WHOLE_MODELS:
            yield piece_of(model, nodes, values)
        for place, node in enumerate(nodes):
            kind = (node.op_type, len(node.input), *sorted(a.name for a in node.attribute))
            # Each kind of node among its neighbours, and each model's first attention.
            key = (folder.name, kind) if node.op_type == "Softmax" else kind
            if key not in seen:
                seen.add(key)
                reach = 16 if node.op_type in ("Softmax", "Sqrt", "Erf", "Tanh", "Neg") else 2
                yield piece_of(model, nodes[max(place - reach, 0) : place + reach // 2 + 1], values)
    for text in RARE_NODES:
        yield parser.parse_model(RARE_MODEL.replace("NODES", text)).SerializeToString()


def precompiled_normalizer():
    """SentencePiece's double array, in which the byte 1 becomes "é"."""
    units = [0] * 256
    units[1] = 1 | 0x100 | 3 << 10  # its label, that it has a leaf, and the way to that
    units[2] = 1 << 31
    blob = struct.pack("<257I", 4 * len(units), *units) + "é\0".encode()
    return parts.component("Precompiled", precompiled_charsmap=base64.b64encode(blob).decode())


def small_model(rng):
    model = parts.random_model(rng)
    if model["type"] == "Unigram":
        return model | {"vocab": model["vocab"][:30] + model["vocab"][-159:-156]}
    if model["type"] != "BPE":
        return model | {"vocab": dict(list(model["vocab"].items())[::4])}
    merges, prefix = model["merges"][:6], model["continuing_subword_prefix"] or ""
    tokens = [t for left, right in merges for t in (left, right, left + right.removeprefix(prefix))]
    vocab = parts.numbered(["?", *parts.LETTERS, *tokens, "<0x0A>", "<0xC3>", "<0x89>"])
    return model | {"vocab": vocab, "merges": merges}


def tokenizer_seeds():
    text = "\0<s> the Mill's b1 Éc\x01 ab▁ba  12,\n中 \ufdfa e\u0301.".encode()
    for contents in sorted({path.read_bytes() for path in TINY.glob("*/tokenizer.json")}):
        yield contents + text
    normalizers = [*parts.NORMALIZERS, precompiled_normalizer()]
    for seed in range(100):
        rng = random.Random(seed)
        flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
        sections = {
            "added_tokens": [
                {"content": content} | dict.fromkeys(rng.sample(flags, 2), True)
                for content in rng.sample(parts.ADDED, 2)
            ],
            "model": small_model(rng),
            "post_processor": rng.choice(parts.POST_PROCESSORS),
        }
        for section, key, choices in [
            ("normalizer", "normalizers", normalizers),
            ("pre_tokenizer", "pretokenizers", parts.PRE_TOKENIZERS),
            ("decoder", "decoders", [*parts.DECODERS, parts.component("BPEDecoder", suffix="b")]),
        ]:
            sections[section] = parts.component("Sequence", **{key: rng.sample(choices, 2)})
        yield json.dumps(sections, ensure_ascii=False, separators=(",", ":")).encode() + text


def array_seeds():
    def saved(save, *arrays, **options):
        file = io.BytesIO()
        save(file, *arrays, **options)
        return file.getvalue()

    inputs = {name: array[:2, :3] for name, array in recorded_inputs(TINY / "bert").items()}
    yield saved(np.savez, **inputs)
    yield saved(np.savez_compressed, **inputs)
    for number, code in enumerate(["?", "i1", ">u2", "<i4", ">i8", "<f2", ">f4", "<f8"]):
        array = np.array(inputs["input_ids"], code, order="CF"[number % 2])
        yield saved(np.lib.format.write_array, array, version=(1 + number % 3, 0))


def cache_seeds():
    """The fuzzer adds a true entry itself, since only the library can write one."""
    yield b""


SEEDS = {
    "onnx": onnx_seeds,
    "tokenizer": tokenizer_seeds,
    "array": array_seeds,
    "cache": cache_seeds,
}
