"""Make the tiny seeded models in models/tiny/, each with inputs and reference outputs.

Without names, this makes all of them. The dynamo exports install transformers 5 into .cache/.
"""

import argparse
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from recipes import architectures as arch
from recipes import dynamo, megatron, megatron_gpt2, rewritten, traced, transformers5

TINY = Path(__file__).resolve().parent / "tiny"

Recipes = dict[str, Callable[[Path], None]]

FEATURES = "feature-extraction"
# A model comes after the one that it is made from.
TRANSFORMERS_4: Recipes = {
    "bert": partial(traced.plain, architecture=arch.BERT, task="fill-mask"),
    "bert-opset11": traced.sentence_encoder,
    "bert-reranker": partial(
        traced.plain, architecture=arch.BERT_RERANKER, task="text-classification"
    ),
    "bert-entities": partial(
        traced.plain, architecture=arch.BERT_ENTITIES, task="token-classification"
    ),
    "gpt2": partial(traced.with_past, architecture=arch.GPT2),
    "llama": partial(traced.with_past, architecture=arch.LLAMA),
    "gpt2-no-past": partial(traced.plain, architecture=arch.GPT2, task="text-generation"),
    "gpt2-eager": partial(traced.with_past, architecture=arch.GPT2, attention="eager"),
    "gpt2-merged": traced.merged_decoder,
    "distilbert": partial(traced.plain, architecture=arch.DISTILBERT, task="text-classification"),
    "roberta": partial(traced.plain, architecture=arch.ROBERTA, task=FEATURES),
    "mpnet": partial(traced.plain, architecture=arch.MPNET, task=FEATURES, attention="eager"),
    "t5-encoder": partial(
        traced.plain, architecture=arch.T5_ENCODER, task=FEATURES, attention="eager"
    ),
    "vit": partial(traced.plain, architecture=arch.VIT, task="image-classification"),
    "bert-fp16": traced.half_precision,
    "bert-optimised": partial(rewritten.optimised, source=TINY / "bert-opset11"),
    "gpt2-optimised": partial(rewritten.optimised, source=TINY / "gpt2-eager"),
    "bert-quantised": partial(rewritten.quantised, source=TINY / "bert-opset11"),
    "bert-optimised-quantised": partial(rewritten.quantised, source=TINY / "bert-optimised"),
    "gpt2-quantised": partial(rewritten.quantised, source=TINY / "gpt2"),
    "megatron": megatron.export,
    "megatron-gpt2": megatron_gpt2.export,
}
TRANSFORMERS_5: Recipes = {
    "bert-dynamo18": partial(dynamo.export, architecture=arch.BERT_FEATURES, opset=18),
    "bert-dynamo18-eager": partial(
        dynamo.export, architecture=arch.BERT_FEATURES, opset=18, attention="eager"
    ),
    "bert-dynamo23": partial(dynamo.export, architecture=arch.BERT_FEATURES, opset=23),
    "gpt2-dynamo18": partial(dynamo.export, architecture=arch.GPT2, opset=18),
    "gpt2-dynamo23": partial(dynamo.export, architecture=arch.GPT2, opset=23),
    "llama-dynamo18": partial(dynamo.export, architecture=arch.LLAMA, opset=18),
    # Without position ids, RotaryEmbedding gets cos and sin of batch 1 beside a larger batch.
    "llama-dynamo23": partial(dynamo.export, architecture=arch.LLAMA, opset=23, position_ids=False),
}


def make(target: Path, recipe: Callable[[Path], None]) -> None:
    """The folder appears whole or not at all."""
    warnings.simplefilter("ignore", torch.jit.TracerWarning)
    torch.set_num_threads(1)
    torch.manual_seed(0)  # For the exporters' example inputs.
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        folder = Path(scratch) / target.name
        folder.mkdir()
        recipe(folder)
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        shutil.rmtree(target, ignore_errors=True)
        folder.rename(target)
    print(f"{target.name}: {size // 1000} KB", flush=True)


def main() -> None:
    recipes = TRANSFORMERS_4 | TRANSFORMERS_5
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", choices=recipes, metavar="NAME", help=", ".join(recipes)
    )
    elsewhere = []
    for name in parser.parse_args().names or recipes:
        if name in TRANSFORMERS_5 and not transformers5.is_active():
            elsewhere.append(name)
        else:
            make(TINY / name, recipes[name])
    if elsewhere:
        transformers5.run(__file__, *elsewhere)


if __name__ == "__main__":
    main()
