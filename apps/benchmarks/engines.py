"""What a runtime must do to be measured."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Text:
    """Ingot starts from the text. Peers start from the ids."""

    text: str
    ids: list[int]


@dataclass(frozen=True)
class Subject:
    """One model, in one mode of one runtime."""

    mode: str
    folder: Path
    repository: str
    is_decoder: bool
    prepared: Path  # the folder for a peer's converted model
    library: Path
    threads: int

    @property
    def onnx_file(self) -> Path:
        return next(self.folder.glob("**/model.onnx"))


class Encoder(Protocol):
    corpus_batch_sizes: tuple[int, ...]

    def run(self, texts: list[Text]) -> Floats:
        """Each text's states, or their mean if the runtime pools."""


class Decoder(Protocol):
    def generate(self, prompts: list[Text], count: int) -> None:
        """Exactly `count` greedy tokens after each of the prompts, which have one length."""

    def logits(self, ids: list[int]) -> Floats:
        """At every position."""


class PaddedEncoder:
    corpus_batch_sizes: tuple[int, ...] = (8, 32)

    @staticmethod
    def padded(texts: list[Text]) -> dict[str, NDArray[np.int64]]:
        lengths = np.array([len(text.ids) for text in texts])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate([text.ids for text in texts])
        return {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
        }


def decoder_inputs(ids: NDArray[np.int64], past: int = 0) -> dict[str, NDArray[np.int64]]:
    batch, length = ids.shape
    return {
        "input_ids": ids,
        "attention_mask": np.ones((batch, past + length), np.int64),
        "position_ids": np.repeat(np.arange(past, past + length)[None], batch, axis=0),
    }
