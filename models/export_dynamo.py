"""Export a pretrained model with torch.onnx.export(dynamo=True). Needs transformers 5."""

import argparse
from pathlib import Path

import onnx
import transformers
from recipes import dynamo, layout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("model_class", help="such as AutoModel or AutoModelForCausalLM")
    parser.add_argument("opset", type=int)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    model = getattr(transformers, arguments.model_class).from_pretrained(arguments.repository)
    graph = dynamo.trace(model.eval().requires_grad_(False), arguments.opset)
    layout.strip_notes(graph)
    model.config.save_pretrained(arguments.folder)
    transformers.AutoTokenizer.from_pretrained(arguments.repository).save_pretrained(
        arguments.folder
    )
    onnx.save(graph, arguments.folder / "model.onnx")


if __name__ == "__main__":
    main()
