"""ONNX Runtime: as exported, after its offline optimiser (`tuned`), and quantised (`int8`)."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from engines import Floats, PaddedEncoder, Subject, Text, decoder_inputs, encoder_inputs

onnxruntime.disable_telemetry_events()


def prepare(subject: Subject, _samples: list[Text]) -> None:
    source, target = subject.onnx_file, subject.prepared / "model.onnx"
    if "tuned" in subject.mode:
        from onnxruntime.transformers.optimizer import optimize_model

        config = json.loads((subject.folder / "config.json").read_text())
        heads = config.get("num_attention_heads") or config["n_heads"]
        width = config.get("hidden_size") or config["dim"]
        family = "vit" if subject.kind == "Classifier" else "bert"
        optimize_model(str(source), family, heads, width, opt_level=0).save_model_to_file(
            str(target)
        )
        source = target
    if subject.mode.endswith("int8"):
        from onnx import TensorProto
        from onnxruntime.quantization import quantize_dynamic

        # Without VNNI, products of full-range bytes saturate.
        narrow = "vnni" not in Path("/proc/cpuinfo").read_text()
        options = {"DefaultTensorType": TensorProto.FLOAT}
        quantize_dynamic(
            source, target, per_channel=True, reduce_range=narrow, extra_options=options
        )


def load(subject: Subject) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = subject.threads
    file = subject.onnx_file if subject.mode == "ort-f32" else subject.prepared / "model.onnx"
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


class Encoder(PaddedEncoder):
    def __init__(self, subject: Subject) -> None:
        self.session = load(subject)
        self.names = [port.name for port in self.session.get_inputs()]

    def run(self, samples: list[Any]) -> Floats:
        return self.session.run(None, encoder_inputs(samples, self.names))[0]


Classifier = Encoder


class Decoder:
    def __init__(self, subject: Subject) -> None:
        self.session = load(subject)
        ports = self.session.get_inputs()
        self.past_shapes = {port.name: port.shape for port in ports if "past" in port.name}

    def empty_past(self, batch: int) -> list[Floats]:
        shapes = self.past_shapes.values()
        return [np.zeros((batch, heads, 0, size), np.float32) for _, heads, _, size in shapes]

    def forward(self, ids: Any, past: list[Floats]) -> list[Floats]:
        inputs = dict(zip(self.past_shapes, past, strict=True))
        return self.session.run(None, inputs | decoder_inputs(ids, past[0].shape[2]))

    def generate(self, prompts: list[Text], count: int) -> None:
        ids, past = np.array([prompt.ids for prompt in prompts]), self.empty_past(len(prompts))
        for _ in range(count):
            logits, *past = self.forward(ids, past)
            ids = logits[:, -1].argmax(axis=1, keepdims=True)

    def logits(self, ids: list[int]) -> Floats:
        return self.forward(np.array([ids]), self.empty_past(1))[0][0]
