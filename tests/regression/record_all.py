"""Records every file of recorded/ from PyTorch, through models/record.py.

PYTHONPATH=models python -m tests.regression.record_all [FILE...]
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded"
TINY = HERE.parents[1] / "models/tiny"

TEXTS = [
    "The river runs past the old mill.",
    "",
    "Marta Quill sailed from Lisbon to São Paulo for the Red Cross.",
    "Ein großer Spaß war das nicht. 東京 🙂",
    'A "quoted"\ttab, and\na second line',
    "the iron glows " * 200,
]
PROMPTS = ["The smith heats the iron", "A", "It rained for three days, and the road"]
RERANK = ["--job", "rerank", "--query", "Where does the river run?"]
GENERATE = ["--job", "generate", "--max-tokens", "12"]

# By file: the tiny model's architecture or the real one's repository, the texts, and the options.
# A file's stem is its model's name in models/tiny/ or in models/export.py.
TINY_FILES = {
    "bert-opset11.jsonl": ("BERT_FEATURES", TEXTS, ["--job", "embed"]),
    "bert-opset11.npz": ("BERT_FEATURES", TEXTS[:2], []),
    "bert-entities.jsonl": ("BERT_ENTITIES", TEXTS[:4], ["--job", "classify"]),
    "bert-reranker.jsonl": ("BERT_RERANKER", TEXTS, RERANK),
    "distilbert.jsonl": ("DISTILBERT", TEXTS, ["--job", "classify"]),
    "llama.jsonl": ("LLAMA", PROMPTS, GENERATE),
    "llama.npz": ("LLAMA", ["The mill", "A"], []),
}
REAL_FILES = {
    "all-MiniLM-L6-v2.jsonl": ("sentence-transformers/all-MiniLM-L6-v2", TEXTS, ["--job", "embed"]),
    "gpt2.jsonl": ("openai-community/gpt2", PROMPTS, GENERATE),
    "ms-marco-MiniLM-L6-v2.jsonl": ("cross-encoder/ms-marco-MiniLM-L6-v2", TEXTS, RERANK),
    "bert-base-NER.jsonl": ("dslim/bert-base-NER", TEXTS[:5], ["--job", "classify"]),
}


def save_for_pytorch(name, architecture, folder):
    """A tiny model's folder, with the seeded weights that it was exported from."""
    import transformers
    from recipes import architectures

    shutil.copytree(TINY / name, folder)
    getattr(architectures, architecture).build("eager").save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        model_max_length=architectures.POSITIONS,
        model_input_names=["input_ids", "attention_mask"]
        + ["token_type_ids"] * name.startswith("bert"),
        pad_token="[PAD]" if "BERT" in architecture else None,
    ).save_pretrained(folder)
    return folder


def record_file(file):
    import record

    source, texts, options = (TINY_FILES | REAL_FILES)[file.name]
    with tempfile.TemporaryDirectory() as scratch:
        lines = Path(scratch) / "texts.jsonl"
        lines.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        if file.name in TINY_FILES:
            source = save_for_pytorch(file.stem, source, Path(scratch) / "model")
        if file.suffix == ".npz":
            options = ["--graph", source / "model.onnx"]
        record.main(list(map(str, [source, "--input", lines, "-o", file, *options])))


if __name__ == "__main__":
    for name in sys.argv[1:] or TINY_FILES | REAL_FILES:
        record_file(RECORDED / name)
