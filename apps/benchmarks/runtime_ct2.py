"""CTranslate2, in f32 and in 8 bits."""

import json
from typing import Any

import ctranslate2
import numpy as np
from engines import Floats, PaddedEncoder, Subject, Text


def prepare(subject: Subject, _samples: list[Text]) -> None:
    converter = ctranslate2.converters.TransformersConverter(subject.repository)
    converter.convert(str(subject.prepared), force=True)


def load(kind: Any, subject: Subject) -> Any:
    arithmetic = "int8" if subject.mode.endswith("int8") else "float32"
    return kind(str(subject.prepared), compute_type=arithmetic, intra_threads=subject.threads)


class Encoder(PaddedEncoder):
    def __init__(self, subject: Subject) -> None:
        self.model = load(ctranslate2.Encoder, subject)

    def run(self, texts: list[Text]) -> Floats:
        return np.array(self.model.forward_batch([text.ids for text in texts]).last_hidden_state)


class Decoder:
    def __init__(self, subject: Subject) -> None:
        self.model = load(ctranslate2.Generator, subject)
        self.tokens = json.loads((subject.prepared / "vocabulary.json").read_text())

    def generate(self, prompts: list[Text], count: int) -> None:
        tokens = [[self.tokens[i] for i in prompt.ids] for prompt in prompts]
        self.model.generate_batch(
            tokens, include_prompt_in_result=False, min_length=count, max_length=count
        )

    def logits(self, ids: list[int]) -> Floats:
        return np.array(self.model.forward_batch([ids]))[0]
