"""The texts of each workload, with their token ids, and the images."""

import random
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from engines import Floats, Text
from tokenizers import Tokenizer

ENCODER_POSITIONS = 512

SUBJECTS = ["the miller", "a visiting engineer", "her younger brother", "the town council", "they"]
ACTIONS = ["repaired", "measured", "argued about", "quietly sold", "wrote a long report on"]
OBJECTS = ["the stone bridge", "two fishing boats", "the railway's timetable", "a field of barley"]
ENDINGS = [
    "before the winter came",
    "although nobody had asked for it",
    "in 1908, when the river flooded the lower streets",
    "and the newspaper printed the story on its front page",
    "because the harbour was closed for most of that spring",
]


def made_up_lines() -> tuple[list[str], list[str]]:
    """Sentences and paragraphs of about the lengths of an encyclopaedia's."""
    rng = random.Random(0)

    def sentence() -> str:
        words = [rng.choice(part) for part in (SUBJECTS, ACTIONS, OBJECTS)]
        return " ".join(words + rng.sample(ENDINGS, rng.randint(0, 4))).capitalize() + "."

    paragraphs = [" ".join(sentence() for _ in range(rng.randint(1, 4))) for _ in range(400)]
    return [sentence() for _ in range(1000)], paragraphs


def sentences(text_folder: Path | None, count: int) -> list[str]:
    """The lines of the folder's sentences.txt, or made-up ones, repeated up to `count`."""
    lines = made_up_lines()[0]
    if text_folder:
        lines = (text_folder / "sentences.txt").read_text("utf-8-sig").splitlines()
    return list(islice(cycle(lines), count))


def made_up_images(quick: bool) -> dict[str, list[Floats]]:
    """Blocks of colour with noise, 224 pixels square."""
    rng = np.random.default_rng(0)
    blocks = rng.uniform(-0.8, 0.8, (32, 3, 7, 7)).repeat(32, axis=2).repeat(32, axis=3)
    images = list((blocks + rng.uniform(-0.2, 0.2, blocks.shape)).astype(np.float32))
    return {
        "first": images[:1],
        "images": images[: 2 if quick else 8],
        "accuracy": images[: 2 if quick else 16],
        "calibration": images[16:],
    }


class Texts:
    def __init__(self, model_folder: Path, text_folder: Path | None) -> None:
        self.tokenizer = Tokenizer.from_file(str(model_folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        if text_folder is None:
            self.sentences, self.paragraphs = made_up_lines()
        else:
            self.sentences, self.paragraphs = (
                (text_folder / name).read_text("utf-8-sig").splitlines()
                for name in ("sentences.txt", "paragraphs.txt")
            )
        self.prose = "\n".join(self.paragraphs)
        self.offsets = self.tokenizer.encode(self.prose, add_special_tokens=False).offsets

    def each(self, lines: list[str]) -> list[Text]:
        self.tokenizer.enable_truncation(ENCODER_POSITIONS)
        texts = [Text(line, self.tokenizer.encode(line).ids) for line in lines]
        self.tokenizer.no_truncation()
        return texts

    def passage(self, length: int, start: int = 0) -> Text:
        """Exactly `length` tokens of the paragraphs, from about token `start` on."""
        inner = length - len(self.tokenizer.encode("").ids)
        # A cut inside a word or a character can change the count, so later cuts are tried.
        for first, last in zip(
            self.offsets[start:], self.offsets[start + inner - 1 :], strict=False
        ):
            text = self.prose[first[0] : last[1]]
            if len(ids := self.tokenizer.encode(text).ids) == length:
                return Text(text, ids)
        raise SystemExit(f"paragraphs.txt is too short: it needs {start + length} tokens")

    def for_encoder(self, quick: bool) -> dict[str, list[Text]]:
        def first(lines: list[str], count: int) -> list[Text]:
            return self.each(lines[: count // 16 if quick else count])

        return {
            "first": self.each(self.sentences[:1]),
            "query": first(self.sentences, 100),
            "128": [self.passage(128)],
            "512": [self.passage(512)],
            "padded": first(self.paragraphs, 32),
            "corpus": sorted(first(self.sentences, 256), key=lambda text: len(text.ids)),
            "accuracy": first(self.sentences, 200),
            "calibration": self.each(self.sentences[-128:]),
        }

    def for_decoder(self, quick: bool) -> dict[str, list[Text]]:
        return {
            "first": [self.passage(8)],
            "32": [self.passage(32)],
            "512": [self.passage(512)],
            "896": [self.passage(896)],
            "batch": [self.passage(32, 99 * i) for i in range(8)],
            "accuracy": [self.passage(256, 256 * i) for i in range(1 if quick else 4)],
            "calibration": [],
        }
