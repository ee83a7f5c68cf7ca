"""Export small seeded models, each in several ways, into models/exported/seeded/.

These are the exports of docs/models.md that are neither pretrained nor in models/tiny/. Without
names, this makes all that are missing.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from export import EXPORTED
from make_tiny import make
from recipes import architectures as arch
from recipes import dynamo, rewritten, traced, transformers5

SEEDED = EXPORTED / "seeded"
OPTIMUM, DYNAMO = "Optimum", "dynamo"


@dataclass(frozen=True)
class Export:
    family: str
    exporter: str
    form: str
    recipe: Callable[[Path], None]

    @property
    def name(self) -> str:
        words = f"{self.family} {self.exporter} {self.form}".replace(",", "").lower().split()
        return "-".join(words)


def four_ways(family: str, architecture: arch.Architecture, *opsets: int | None) -> list[Export]:
    """The opsets of Optimum's eager and SDPA exports, then of dynamo's. None leaves one out."""
    ways = [(OPTIMUM, traced.export), (DYNAMO, dynamo.export)]
    recipes = [
        (exporter, form, partial(export, architecture=architecture, attention=form.lower()))
        for exporter, export in ways
        for form in ("eager", "SDPA")
    ]
    return [
        Export(family, exporter, form, partial(recipe, opset=opset))
        for (exporter, form, recipe), opset in zip(recipes, opsets, strict=True)
        if opset
    ]


def rewrite(family: str, form: str, recipe: Callable[..., None], source: str) -> Export:
    return Export(family, OPTIMUM, form, partial(recipe, source=SEEDED / source))


# An export comes after the one that it is made from. Transformers has no SDPA for some families.
FAMILIES = [
    *four_ways("BERT", arch.BERT, 12, 14, 19, 24),
    *four_ways("DistilBERT", arch.DISTILBERT, 11, 15, 20, 23),
    *four_ways("RoBERTa", arch.ROBERTA, 13, 16, 21, 22),
    *four_ways("XLM-R", arch.XLM_ROBERTA, 12, 20, 24, 18),
    *four_ways("MPNet", arch.MPNET, 12, None, 22, None),
    *four_ways("T5 encoder", arch.T5_ENCODER, 13, None, 23, 19),
    *four_ways("ViT", arch.VIT, 11, 17, 20, 24),
    *four_ways("GPT-2", arch.GPT2, 14, 19, 21, 24),
    *four_ways("Llama", arch.LLAMA, 14, 20, 18, 23),
    Export("BERT", "TorchScript", "local functions", traced.with_functions),
    Export("Llama", OPTIMUM, "merged", partial(traced.merged_decoder, architecture=arch.LLAMA)),
    Export("Llama", OPTIMUM, "fp16", partial(traced.half_precision, architecture=arch.LLAMA)),
    rewrite("BERT", "SDPA, optimised", rewritten.optimised, "bert-optimum-sdpa"),
    rewrite("RoBERTa", "eager, optimised", rewritten.optimised, "roberta-optimum-eager"),
    rewrite("ViT", "eager, optimised", rewritten.optimised, "vit-optimum-eager"),
    rewrite("Llama", "SDPA, quantised", rewritten.quantised, "llama-optimum-sdpa"),
]
OTHERS = [
    *four_ways("ModernBERT", arch.MODERNBERT, None, 17, 18, None),
    *four_ways("Gemma 2", arch.GEMMA2, 18, None, 20, None),
    *four_ways("BLOOM", arch.BLOOM, 14, None, 18, None),
    *four_ways("DeBERTa-v2", arch.DEBERTA, 13, None, 19, None),
    *four_ways("GPT-NeoX", arch.GPT_NEOX, None, 16, None, 21),
    *four_ways("DINOv2", arch.DINOV2, None, None, None, 22),
    *four_ways("ALBERT", arch.ALBERT, 11, None, None, 23),
    *four_ways("OPT", arch.OPT, None, 15, 18, None),
    *four_ways("Mistral", arch.MISTRAL, None, 18, None, 20),
    *four_ways("Phi", arch.PHI, 14, None, None, 19),
    *four_ways("CLIP text", arch.CLIP_TEXT, None, None, None, 18),
    *four_ways("Qwen2", arch.QWEN2, None, 18, 24, None),
]
EXPORTS = FAMILIES + OTHERS


def make_missing(exports: list[Export]) -> None:
    missing = [export for export in exports if not (SEEDED / export.name).exists()]
    elsewhere = []
    for export in missing:
        if export.exporter == DYNAMO and not transformers5.is_active():
            elsewhere.append(export.name)
        else:
            make(SEEDED / export.name, export.recipe)
    if elsewhere:
        transformers5.run(__file__, *elsewhere)


def main() -> None:
    known = {export.name: export for export in EXPORTS}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", choices=known, metavar="NAME", help=", ".join(known))
    make_missing([known[name] for name in parser.parse_args().names or known])


if __name__ == "__main__":
    main()
