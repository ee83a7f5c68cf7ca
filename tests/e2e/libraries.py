"""sentence-transformers and transformers as oracles, on the tiny models' seeded weights."""

import json
import shutil

import numpy as np

from .oracles import EXACT, TINY, write_jsonl

LONG = "the miller weighs the grain each morning, and then the hammer does the rest. " * 60
TEXTS = [
    "The river runs past the mill, and the road runs north to the bridge.",
    "Iron",
    "",
    "  spaces\tand a line\nbreak ",
    "Où est le café? 東京 🙂 İstanbul ΟΔΟΣ",
    "Angela Merkel besuchte gestern São Paulo, dann 北京 und Zürich.",
    "A [SEP] and a [MASK] in the text </s>",
    LONG,
    "東京は日本の首都です。" * 80,
]


def save_pretrained(folder, name, architecture, **tokenizer_options):
    """Gives a folder that holds a tiny model both for PyTorch and as its committed graph."""
    from transformers import PreTrainedTokenizerFast

    architecture.build("eager").save_pretrained(folder)
    tokenizer = architecture.tokenizer()
    inputs = ["input_ids", "attention_mask"] + ["token_type_ids"] * name.startswith("bert")
    options = {"model_max_length": 64, "model_input_names": inputs} | tokenizer_options
    roles = ["pad_token", "unk_token", "sep_token"]
    spellings = ["[PAD]", "[UNK]", "[SEP]"] if "[PAD]" in tokenizer.get_vocab() else None
    options |= dict(zip(roles, spellings or ["<pad>", "<unk>", "</s>"], strict=True))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **options).save_pretrained(folder)
    shutil.copy(TINY / name / "model.onnx", folder)
    return folder


def write_json(path, value):
    path.write_text(json.dumps(value))


class Jobs:
    """Runs the text commands at `exact`."""

    def __init__(self, run_model, scratch):
        self.run_model = run_model
        self.file = scratch / "texts.jsonl"

    def lines(self, command, folder, texts, *options):
        source = write_jsonl(self.file, texts)
        return self.run_model.json_lines(command, folder, *options, *source, *EXACT)

    def embed(self, folder, texts, *options):
        return np.array(
            [line["embedding"] for line in self.lines("embed", folder, texts, *options)]
        )

    def rerank(self, folder, query, texts, *options):
        """The scores, in the texts' order."""
        lines = self.lines("rerank", folder, texts, query, *options)
        assert lines == sorted(lines, key=lambda line: (-line["score"], line["index"]))
        scores = {line["index"]: line["score"] for line in lines}
        return np.array([scores[index] for index in range(len(texts))])

    def classify(self, folder, texts, *options):
        return self.lines("classify", folder, texts, *options)


def assert_within(actual, expected):
    """1e-4, of the largest value where that is under 1."""
    assert np.shape(actual) == np.shape(expected)
    bound = 1e-4 * min(1, np.abs(expected).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, equal_nan=False)


def assert_same_labels(found, expected):
    assert [each["label"] for each in found] == [each["label"] for each in expected]
    assert_within([each["score"] for each in found], [each["score"] for each in expected])


def assert_entities_agree(jobs, folder, source, texts):
    """Gives how many entities there were."""
    from transformers import pipeline

    reference = pipeline("token-classification", str(source), aggregation_strategy="simple")
    count = 0
    for text, line in zip(texts, jobs.classify(folder, texts), strict=True):
        expected = [each | {"label": each["entity_group"]} for each in reference(text)]
        assert_same_labels(line["entities"], expected)
        assert [(each["start"], each["end"], each["text"]) for each in line["entities"]] == [
            (each["start"], each["end"], text[each["start"] : each["end"]]) for each in expected
        ]
        count += len(expected)
    return count
