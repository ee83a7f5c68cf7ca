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


def ready_made(repository: str, folder: Path, file: str = "onnx/model.onnx") -> None:
    from huggingface_hub import snapshot_download

    snapshot = snapshot_download(repository, allow_patterns=["*.json", file])
    # The snapshot is the shared cache's, and may hold other variants of the model.
    for source in Path(snapshot).rglob("*.json"):
        target = folder / source.relative_to(snapshot)
        target.parent.mkdir(exist_ok=True)
        shutil.copyfile(source, target)
    (folder / "onnx").mkdir(exist_ok=True)
    shutil.copyfile(Path(snapshot) / file, folder / "onnx/model.onnx")


def with_dynamo(repository: str, model_class: str, opset: int, folder: Path) -> None:
    script = Path(__file__).with_name("export_dynamo.py")
    transformers5.run(script, repository, model_class, str(opset), folder)


def with_companions(name: str, folder: Path) -> Path:
    """Copies another export's tokenizer and configuration, and gives its graph's file."""
    source = export(name)
    for companion in source.glob("*.json"):
        shutil.copy(companion, folder)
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


def decoder(repository: str) -> Callable[[Path], None]:
    return partial(with_optimum, repository, "text-generation-with-past")


MODELS: dict[str, Callable[[Path], None]] = {
    "bert-base-uncased": partial(with_optimum, "google-bert/bert-base-uncased", "fill-mask"),
    "bert-base-uncased-features": encoder("google-bert/bert-base-uncased"),
    "gpt2": decoder("openai-community/gpt2"),
    "all-MiniLM-L6-v2": partial(ready_made, READY_MADE_MINILM),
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
    "all-mpnet-base-v2": encoder("sentence-transformers/all-mpnet-base-v2"),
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
