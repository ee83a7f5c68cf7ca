"""Export pretrained models from Hugging Face into models/exported/NAME."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from recipes import transformers5

EXPORTED = Path(__file__).resolve().parent / "exported"
MINILM, READY_MADE_MINILM = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
SENTENCE_FILES = [
    "modules.json",
    "sentence_*_config.json",
    "config_sentence_transformers.json",
    "[0-9]_*/config.json",
    "[0-9]_*/model.safetensors",
]


def with_optimum(repository: str, task: str, folder: Path) -> None:
    command = [sys.executable, "-m", "optimum.commands.optimum_cli", "export", "onnx"]
    options = ["--model", repository, "--task", task, "--library-name", "transformers"]
    # The exporter's tracing warnings run to pages, so its output is shown only on failure.
    result = subprocess.run(
        [*command, *options, folder], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nCould not export {repository}")


def encoder_only(repository: str, folder: Path) -> None:
    # This task writes the encoder and the decoder to separate files.
    with_optimum(repository, "text2text-generation", folder)
    for decoder in folder.glob("decoder*"):
        decoder.unlink()
    (folder / "encoder_model.onnx").rename(folder / "model.onnx")


def copy_files(source: Path, patterns: list[str], folder: Path) -> None:
    for file in (file for pattern in patterns for file in source.glob(pattern)):
        target = folder / file.relative_to(source)
        target.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, target)


def download(repository: str, patterns: list[str]) -> Path:
    """Gives the shared cache's snapshot, which may hold other files of the model too."""
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(repository, allow_patterns=patterns))


def ready_made(repository: str, folder: Path, file: str = "onnx/model.onnx") -> None:
    snapshot = download(repository, ["*.json", file])
    copy_files(snapshot, ["**/*.json"], folder)
    (folder / "onnx").mkdir(exist_ok=True)
    shutil.copyfile(snapshot / file, folder / "onnx/model.onnx")


def with_dynamo(repository: str, model_class: str, opset: int, folder: Path) -> None:
    script = Path(__file__).with_name("export_dynamo.py")
    transformers5.run(script, repository, model_class, str(opset), folder)


def with_companions(name: str, folder: Path) -> Path:
    """Copies another export's tokenizer and configuration, and gives its graph's file."""
    source = export(name)
    copy_files(source, ["*.json", *SENTENCE_FILES], folder)
    return next(source.glob("**/model.onnx"))


def optimised(name: str, folder: Path) -> None:
    from recipes.rewritten import optimise

    optimise(with_companions(name, folder), folder, folder / "model.onnx")


def half_precision(name: str, folder: Path) -> None:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    graph = onnx.load(with_companions(name, folder))
    onnx.save(convert_float_to_float16(graph, keep_io_types=True), folder / "model.onnx")


def encoder(repository: str) -> Callable[[Path], None]:
    return partial(with_optimum, repository, "feature-extraction")


def sentence_encoder(
    repository: str, graph: Callable[[Path], None] | None = None
) -> Callable[[Path], None]:
    """Exporters leave out sentence-transformers' files, which say how to pool and where to cut."""

    def make(folder: Path) -> None:
        (graph or encoder(repository))(folder)
        copy_files(download(repository, SENTENCE_FILES), SENTENCE_FILES, folder)

    return make


def classifier(repository: str, task: str = "text-classification") -> Callable[[Path], None]:
    return partial(with_optimum, repository, task)


def decoder(repository: str) -> Callable[[Path], None]:
    return partial(with_optimum, repository, "text-generation-with-past")


MODELS: dict[str, Callable[[Path], None]] = {
    "bert-base-uncased": partial(with_optimum, "google-bert/bert-base-uncased", "fill-mask"),
    "bert-base-uncased-features": encoder("google-bert/bert-base-uncased"),
    "gpt2": decoder("openai-community/gpt2"),
    "all-MiniLM-L6-v2": sentence_encoder(MINILM, partial(ready_made, READY_MADE_MINILM)),
    "all-MiniLM-L6-v2-fp16": partial(half_precision, "all-MiniLM-L6-v2"),
    "all-MiniLM-L6-v2-quantised": partial(
        ready_made, READY_MADE_MINILM, file="onnx/model_quantized.onnx"
    ),
    "all-MiniLM-L6-v2-optimised": partial(optimised, "all-MiniLM-L6-v2"),
    "all-MiniLM-L6-v2-optimum": encoder(MINILM),
    "all-MiniLM-L6-v2-dynamo": partial(with_dynamo, MINILM, "AutoModel", 18),
    "distilbert-base-uncased": encoder("distilbert/distilbert-base-uncased"),
    "roberta-base": encoder("FacebookAI/roberta-base"),
    "xlm-roberta-base": encoder("FacebookAI/xlm-roberta-base"),
    "all-mpnet-base-v2": sentence_encoder("sentence-transformers/all-mpnet-base-v2"),
    "paraphrase-multilingual-MiniLM-L12-v2": sentence_encoder(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    ),
    "ms-marco-MiniLM-L6-v2": classifier("cross-encoder/ms-marco-MiniLM-L6-v2"),
    "distilbert-sst-2": classifier("distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
    "bert-base-NER": classifier("dslim/bert-base-NER", "token-classification"),
    "t5-small-encoder": partial(encoder_only, "google-t5/t5-small"),
    "vit-base-patch16-224": partial(
        with_optimum, "google/vit-base-patch16-224", "image-classification"
    ),
    "distilgpt2": decoder("distilbert/distilgpt2"),
    "distilgpt2-dynamo": partial(with_dynamo, "distilbert/distilgpt2", "AutoModelForCausalLM", 23),
    "SmolLM2-135M-Instruct": decoder("HuggingFaceTB/SmolLM2-135M-Instruct"),
}


def export(name: str) -> Path:
    """Return the model's folder, which appears whole or not at all."""
    target = EXPORTED / name
    if target.exists():
        return target
    print(f"Exporting {name}", file=sys.stderr)
    EXPORTED.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=EXPORTED, prefix=".partial-") as scratch:
        folder = Path(scratch) / name
        folder.mkdir()
        MODELS[name](folder)
        if not target.exists():  # Another process may have finished first.
            folder.rename(target)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=MODELS, metavar="NAME", help=", ".join(MODELS))
    for name in parser.parse_args().names:
        print(export(name))


if __name__ == "__main__":
    main()
