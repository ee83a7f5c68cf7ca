"""OpenVINO: in f32, at its default (`bf16`), with 8-bit weights (`w8`), and calibrated (`int8`)."""

import subprocess
import sys
from functools import cached_property
from typing import Any

import numpy as np
import openvino
import openvino_genai
from engines import Floats, PaddedEncoder, Subject, Text, decoder_inputs, encoder_inputs

MODEL_FILE = "openvino_model.xml"


def input_names(model: Any) -> list[str]:
    return [port.any_name for port in model.inputs]


def prepare(subject: Subject, samples: list[Any]) -> None:
    if subject.kind == "Decoder":
        # Its own export keeps the cache of keys and values inside the model.
        weights = "int8" if subject.mode.endswith("w8") else "fp32"
        exporter = [sys.executable, "-m", "optimum.commands.optimum_cli", "export", "openvino"]
        options = ["--model", subject.repository, "--task", "text-generation-with-past"]
        options += ["--weight-format", weights, str(subject.prepared)]
        subprocess.run(exporter + options, check=True)
    elif subject.mode.endswith(("w8", "int8")):
        import nncf

        model = openvino.Core().read_model(subject.onnx_file)
        if subject.mode.endswith("w8"):
            model = nncf.compress_weights(model)
        else:
            data = nncf.Dataset([encoder_inputs([each], input_names(model)) for each in samples])
            model = nncf.quantize(model, data, model_type=nncf.ModelType.TRANSFORMER)
        openvino.save_model(model, subject.prepared / MODEL_FILE, compress_to_fp16=False)


def settings(subject: Subject) -> dict[str, int | str]:
    chosen: dict[str, int | str] = {"INFERENCE_NUM_THREADS": subject.threads}
    if subject.mode.endswith("f32"):
        chosen |= {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
    return chosen


class Encoder(PaddedEncoder):
    def __init__(self, subject: Subject) -> None:
        converted = subject.prepared / MODEL_FILE
        file = converted if converted.exists() else subject.onnx_file
        hints = settings(subject) | {"PERFORMANCE_HINT": "LATENCY"}
        model = openvino.Core().compile_model(file, "CPU", hints)
        self.names = input_names(model)
        self.request = model.create_infer_request()

    def run(self, samples: list[Any]) -> Floats:
        return self.request.infer(encoder_inputs(samples, self.names), share_outputs=True)[0]


Classifier = Encoder


class Decoder:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.pipeline = openvino_genai.LLMPipeline(
            subject.prepared, "CPU", ATTENTION_BACKEND="SDPA", **settings(subject)
        )

    def generate(self, prompts: list[Text], count: int) -> None:
        ids = openvino.Tensor(np.array([prompt.ids for prompt in prompts]))
        self.pipeline.generate(ids, max_new_tokens=count, do_sample=False, ignore_eos=True)

    @cached_property
    def model(self) -> Any:
        file = self.subject.prepared / MODEL_FILE
        return openvino.Core().compile_model(file, "CPU", settings(self.subject))

    def logits(self, ids: list[int]) -> Floats:
        known = decoder_inputs(np.array([ids])) | {"beam_idx": np.array([0])}
        request = self.model.create_infer_request()  # with an empty cache
        return request.infer({name: known[name] for name in input_names(self.model)})[0][0]
