"""Ingot, from text, through the Python module that `subject.build_dir` holds."""

from typing import Any

import numpy as np
from built_package import import_ingot
from engines import Floats, Subject, Text

MAX_LENGTH = 512
GREEDY = {"temperature": 0, "repetition_penalty": 1, "ignore_eos": True}


def load(kind: str, subject: Subject, **options: Any) -> Any:
    make = getattr(import_ingot(subject.build_dir), kind)
    precision = subject.mode.removeprefix("ingot-")
    return make(subject.folder, precision=precision, threads=subject.threads, **options)


class Encoder:
    corpus_batch_sizes: tuple[int, ...] = (256,)  # it makes its own batches

    def __init__(self, subject: Subject) -> None:
        self.embedder = load("Embedder", subject, pooling="mean", max_length=MAX_LENGTH)

    def run(self, texts: list[Text]) -> Floats:
        return self.embedder.encode([each.text for each in texts])[:, None]


class Classifier:
    def __init__(self, subject: Subject) -> None:
        self.session = load("Session", subject)

    def run(self, images: list[Floats]) -> Floats:
        [logits] = self.session.run({self.session.model.inputs[0].name: np.stack(images)}).values()
        return logits


class Decoder:
    def __init__(self, subject: Subject) -> None:
        self.generator = load("Generator", subject)

    def generate(self, prompts: list[Text], count: int) -> None:
        self.generator.generate([each.text for each in prompts], max_tokens=count, **GREEDY)

    def logits(self, ids: list[int]) -> Floats:
        return self.generator.logits(ids)
