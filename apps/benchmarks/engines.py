"""What the runtimes share. Each has a module with these classes, made from a Subject.

Encoder.run(texts)                 each text's states, or their mean if the runtime pools
Classifier.run(images)             each image's logits
Decoder.generate(prompts, count)   exactly `count` greedy tokens after prompts of one length
Decoder.logits(ids)                at every position
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
# The class that a runtime's module has for the model. A classifier is an encoder of images.
type Kind = Literal["Encoder", "Decoder", "Classifier"]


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
    kind: Kind
    prepared: Path  # the folder for a peer's converted model
    build_dir: Path
    threads: int

    @property
    def onnx_file(self) -> Path:
        return next(self.folder.glob("**/model.onnx"))


class PaddedEncoder:
    corpus_batch_sizes: tuple[int, ...] = (8, 32)


def encoder_inputs(samples: list[Any], names: list[str]) -> dict[str, NDArray[Any]]:
    """From texts, which are padded, or from images."""
    if not isinstance(samples[0], Text):
        return {names[0]: np.stack(samples)}
    lengths = np.array([len(text.ids) for text in samples])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate([text.ids for text in samples])
    known = {
        "input_ids": ids,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }
    return {name: known[name] for name in names}


def decoder_inputs(ids: NDArray[np.int64], past: int = 0) -> dict[str, NDArray[np.int64]]:
    batch, length = ids.shape
    return {
        "input_ids": ids,
        "attention_mask": np.ones((batch, past + length), np.int64),
        "position_ids": np.repeat(np.arange(past, past + length)[None], batch, axis=0),
    }
