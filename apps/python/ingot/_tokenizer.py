"""Turns text into token ids and back."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from ingot import _core
from ingot._model import Contents, FileOptions, Location, path_bytes, spell_out_file
from ingot._texts import TokenIds, id_list


@dataclass(frozen=True)
class Encoding:
    ids: list[int]
    type_ids: list[int]
    offsets: list[tuple[int, int]]  # indices into the text, if asked for; (0, 0) for special tokens
    truncated: bool


def in_characters(spans: list[tuple[int, int]], utf8: bytes) -> list[tuple[int, int]]:
    starts_character = np.frombuffer(utf8, np.uint8) & 0xC0 != 0x80
    before = [0, *starts_character.cumsum().tolist()]
    return [(before[begin], before[end]) for begin, end in spans]


class Tokenizer:
    """`source` is a tokenizer.json or its bytes, or a model's file, folder or Hugging Face name."""

    def __init__(self, source: Location | Contents, **options: Unpack[FileOptions]) -> None:
        if not isinstance(source, Contents):
            spell_out_file(options)
            self._tokenizer = _core.Tokenizer.load(path_bytes(source), options)
        elif options:
            raise TypeError(f"unexpected keyword arguments with bytes: {', '.join(options)}")
        else:
            self._tokenizer = _core.Tokenizer.load_memory(bytes(source))

    @property
    def vocabulary_size(self) -> int:
        return self._tokenizer.vocabulary_size()

    def encode(
        self,
        text: str,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        offsets: bool = False,
    ) -> Encoding:
        return self._encode(text, None, add_special_tokens, max_length, offsets)

    def encode_pair(
        self,
        first: str,
        second: str,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
    ) -> Encoding:
        """Past `max_length`, the longer text is cut first."""
        return self._encode(first, str.encode(second), add_special_tokens, max_length, False)

    def decode(self, ids: TokenIds, *, skip_special_tokens: bool = True) -> str:
        return self._tokenizer.decode(id_list(ids), skip_special_tokens)

    def _encode(
        self, text: str, second: bytes | None, special: bool, max_length: int | None, offsets: bool
    ) -> Encoding:
        utf8 = str.encode(text)
        options = {"add_special_tokens": special, "max_length": max_length, "offsets": offsets}
        ids, type_ids, spans, truncated = self._tokenizer.encode(utf8, second, options)
        if spans and not text.isascii():
            spans = in_characters(spans, utf8)
        return Encoding(ids, type_ids, spans, truncated)
