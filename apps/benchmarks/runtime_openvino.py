"""OpenVINO: in f32, at its default (`bf16`), with 8-bit weights (`w8`), and calibrated (`int8`)."""

import subprocess
import sys

import numpy as np
import openvino
import openvino_genai
from engines import Floats, PaddedEncoder, Subject, Text, decoder_inputs

MODEL_FILE = "openvino_model.xml"


def prepare(subject: Subject, samples: list[Text]) -> None:
    if subject.is_decoder:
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
            data = nncf.Dataset([PaddedEncoder.padded([text]) for text in samples])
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
        self.request = openvino.Core().compile_model(file, "CPU", hints).create_infer_request()

    def run(self, texts: list[Text]) -> Floats:
        return self.request.infer(self.padded(texts), share_outputs=True)[0]


class Decoder:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.pipeline = openvino_genai.LLMPipeline(
            subject.prepared, "CPU", ATTENTION_BACKEND="SDPA", **settings(subject)
        )

    def generate(self, prompts: list[Text], count: int) -> None:
        ids = openvino.Tensor(np.array([prompt.ids for prompt in prompts]))
        self.pipeline.generate(ids, max_new_tokens=count, do_sample=False, ignore_eos=True)

    def logits(self, ids: list[int]) -> Floats:
        file = self.subject.prepared / MODEL_FILE
        model = openvino.Core().compile_model(file, "CPU", settings(self.subject))
        known = decoder_inputs(np.array([ids])) | {"beam_idx": np.array([0])}
        return model({port.any_name: known[port.any_name] for port in model.inputs})[0][0]
