"""Loads models, from a path, a Hugging Face name or memory."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from ingot import _core
from ingot._errors import Error

Location: TypeAlias = str | os.PathLike[str]
Contents: TypeAlias = bytes | bytearray | memoryview
Precision: TypeAlias = Literal["exact", "high", "fast"]


class FileOptions(TypedDict, total=False):
    """Which files to load. All but `file` are for a Hugging Face name."""

    file: Location | None
    revision: str | None
    offline: bool
    progress: Callable[[str, int, int], object] | None  # gets a file, its bytes so far, its size


class ModelOptions(FileOptions, total=False):
    """The keywords of `Model`, which every class that loads one takes too."""

    precision: Precision
    device: Literal["cpu", "cuda"]
    threads: int | None
    fusion: bool
    # For a model from memory:
    folder: Location | None
    tokenizer_json: str | bytes | None


@dataclass(frozen=True)
class Port:
    """An input or an output, as the file declares it."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None  # a free size is its name, or None
    has_default: bool


def path_bytes(path: Location) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(f"the path {path!r} holds a NUL")
    return encoded


def spell_out_file(options: FileOptions) -> None:
    if (file := options.get("file")) is not None:
        options["file"] = os.fspath(file)


def to_port(
    name: str, dtype: str, sizes: list[int] | None, names: list[str], has_default: bool
) -> Port:
    if sizes is None:
        return Port(name, dtype, None, has_default)
    shape = (size if size >= 0 else free or None for size, free in zip(sizes, names, strict=True))
    return Port(name, dtype, tuple(shape), has_default)


class Model:
    """A loaded model, whose weights any number of sessions and text jobs share.

    `source` is an .onnx file, its folder, a Hugging Face name, or the bytes of the file. With
    bytes, no file is read but those in `folder`, and `tokenizer_json` may give the tokenizer.
    """

    def __init__(self, source: Location | Contents, **options: Unpack[ModelOptions]) -> None:
        folder, tokenizer = options.pop("folder", None), options.pop("tokenizer_json", None)
        spell_out_file(options)
        if isinstance(source, Contents):
            tokenizer = tokenizer.encode() if isinstance(tokenizer, str) else tokenizer
            self._model = _core.Model.load_memory(
                bytes(source), path_bytes(folder or ""), tokenizer or b"", options
            )
        elif folder is not None or tokenizer is not None:
            raise Error("folder and tokenizer_json are for a model that is given as bytes")
        else:
            self._model = _core.Model.load(path_bytes(source), options)
        self.inputs = tuple(to_port(*port) for port in self._model.inputs())
        self.outputs = tuple(to_port(*port) for port in self._model.outputs())

    @property
    def file(self) -> Path:
        return Path(os.fsdecode(self._model.file()))

    def inspect(self) -> dict[str, Any]:
        """What fused, what did not and why, and which kernels run."""
        return json.loads(self._model.inspect())

    def __repr__(self) -> str:
        return f"<ingot.Model {self.file}>"


ModelSource: TypeAlias = Model | Location | Contents


def as_model(source: ModelSource, options: ModelOptions) -> Model:
    if not isinstance(source, Model):
        return Model(source, **options)
    if options:
        raise TypeError(f"unexpected keyword arguments with a loaded Model: {', '.join(options)}")
    return source
