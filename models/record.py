"""Record PyTorch's results for a Hugging Face model, for `run-model check MODEL --expect FILE`.

A .jsonl file gets each text's result from sentence-transformers or transformers. An .npz file gets
the inputs and outputs of an exported graph, for the texts as one padded batch or for given tensors.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from recipes import layout, references
from recipes.layout import Tensors

Results = list[dict[str, Any]]
Arguments = argparse.Namespace

NOT_LINES = (".csv", ".tsv", ".json", ".parquet", ".feather", ".xlsx", ".xlsm", ".xls", ".ods")


def number(value: Any) -> float:
    """Prints with the fewest digits that give the same float32."""
    return float(str(np.float32(value)))


def load_model(source: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(source)
    model_class = getattr(transformers, (config.architectures or ["AutoModel"])[0])
    return model_class.from_pretrained(source, dtype=torch.float32).eval()


def embed(texts: list[str], tokenizer: Any, arguments: Arguments) -> Results:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(arguments.source, device="cpu").float()
    vectors = model.encode(texts, prompt_name=arguments.prompt_name, batch_size=1)
    return [{"embedding": list(map(number, vector))} for vector in vectors]


def rerank(texts: list[str], tokenizer: Any, arguments: Arguments) -> Results:
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(arguments.source, device="cpu").float()
    pairs = [(arguments.query, text) for text in texts]
    scores = model.predict(pairs, prompt_name=arguments.prompt_name, batch_size=1)
    return [{"query": arguments.query, "score": number(score)} for score in scores]


def classify(texts: list[str], tokenizer: Any, arguments: Arguments) -> Results:
    model = load_model(arguments.source)
    parts = {"model": model, "tokenizer": tokenizer, "device": "cpu"}
    if type(model).__name__.endswith("ForTokenClassification"):
        find = transformers.pipeline("token-classification", aggregation_strategy="simple", **parts)
        return [{"entities": list(map(entity, find(text)))} for text in texts]
    results = []
    label = transformers.pipeline("text-classification", top_k=None, truncation=True, **parts)
    for ranked in label(texts):
        scores = {each["label"]: number(each["score"]) for each in ranked}
        best = ranked[0]["label"]
        results.append({"label": best, "score": scores[best], "scores": scores})
    return results


def entity(group: dict[str, Any]) -> dict[str, Any]:
    place = {"start": int(group["start"]), "end": int(group["end"])}
    return {"label": group["entity_group"], **place, "score": number(group["score"])}


def generate(texts: list[str], tokenizer: Any, arguments: Arguments) -> Results:
    model = load_model(arguments.source)
    end_tokens = np.ravel(model.generation_config.eos_token_id).tolist()
    results = []
    for text in texts:
        ids = torch.tensor([tokenizer(text).input_ids])
        options = {"do_sample": False, "num_beams": 1, "max_new_tokens": arguments.max_tokens}
        # One sequence is never padded, but transformers asks for the token.
        output = model.generate(ids, attention_mask=torch.ones_like(ids), pad_token_id=0, **options)
        tokens = output[0, ids.shape[1] :].tolist()
        results.append({"tokens": tokens, "ended": tokens[-1] in end_tokens})
    return results


def tokenize(texts: list[str], tokenizer: Any, arguments: Arguments) -> Results:
    return [{} for _ in texts]


JOBS: dict[str, Callable[[list[str], Any, Arguments], Results]] = {
    job.__name__: job for job in (embed, classify, rerank, generate, tokenize)
}


def record_texts(records: Results, arguments: Arguments) -> str:
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.source)
    results = JOBS[arguments.job]([record["text"] for record in records], tokenizer, arguments)
    lines = (
        record | {"ids": tokenizer(record["text"], verbose=False).input_ids} | result
        for record, result in zip(records, results, strict=True)
    )
    options: dict[str, Any] = {"ensure_ascii": False, "allow_nan": False, "separators": (",", ":")}
    return "".join(json.dumps(line, **options) + "\n" for line in lines)


def padded_batch(texts: list[str], source: str, config: Any) -> Tensors:
    """Every input that a text model may have, with an empty past."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    rows = tokenizer(texts, truncation=True).input_ids
    mask = np.arange(max(map(len, rows))) < np.array([[len(row)] for row in rows])
    inputs = references.text_inputs(config, np.random.default_rng(0), mask.tolist())
    inputs["input_ids"][mask] = np.concatenate(rows)
    return inputs | {"token_type_ids": np.zeros_like(inputs["input_ids"])}


def record_tensors(records: Results, arguments: Arguments) -> Tensors:
    import onnx

    graph = onnx.load(arguments.graph, load_external_data=False)
    model = load_model(arguments.source)
    if arguments.tensors:
        known = dict(np.load(arguments.tensors))
    else:
        known = padded_batch([record["text"] for record in records], arguments.source, model.config)
    weights = {each.name for each in graph.graph.initializer}
    inputs = [name for name in layout.input_names(graph) if name not in weights]
    if missing := [name for name in inputs if name not in known]:
        raise SystemExit(f"The graph needs {', '.join(missing)}: give every input with --tensors")
    # An export of hidden states leaves out the head that the checkpoint has.
    has_head = "logits" in layout.output_names(graph)
    tensors = references.with_outputs(
        model if has_head else model.base_model, {name: known[name] for name in inputs}
    )
    if missing := [name for name in layout.output_names(graph) if name not in tensors]:
        raise SystemExit(f"PyTorch's model does not give {', '.join(missing)}")
    return {
        port.name: tensors[port.name].astype(
            onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        )
        for port in (*graph.graph.input, *graph.graph.output)
        if port.name in tensors
    }


def read_records(arguments: Arguments) -> Results:
    """As run-model reads them: only a line feed ends a line."""
    if arguments.input is None:
        return [{"text": text} for text in arguments.texts]
    suffix = arguments.input.suffix.lower()
    if suffix in NOT_LINES:
        raise SystemExit(
            f"{arguments.input}: expected UTF-8 lines or JSON Lines, found a {suffix} file; convert"
            ' it to a .jsonl file with a "text" field, as with pandas\' to_json(orient="records",'
            " lines=True)"
        )
    contents = arguments.input.read_bytes().decode("utf-8-sig")
    lines = [line.removesuffix("\r") for line in contents.removesuffix("\n").split("\n")]
    if suffix not in (".jsonl", ".ndjson"):
        return [{"text": line} for line in lines if contents]
    objects = (json.loads(line) for line in lines if line.strip())
    return [
        ({"id": each["id"]} if "id" in each else {}) | {"text": each["text"]} for each in objects
    ]


def parse(words: list[str] | None) -> Arguments:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("source", help="a Hugging Face name, or a folder with PyTorch's weights")
    add("texts", nargs="*", metavar="TEXT")
    add("--input", type=Path, help="a text a line, or .jsonl with text and perhaps id")
    add("-o", "--output", type=Path, required=True, help="a .jsonl or .npz file")
    add("--job", choices=JOBS, help="for .jsonl: what to record of each text")
    add("--query", help="for rerank")
    add("--prompt-name", help="for embed and rerank: one of the model's own prompts")
    add("--max-tokens", type=int, default=32, help="for generate (32)")
    add("--graph", type=Path, help="for .npz: the .onnx file, which names the tensors")
    add("--tensors", type=Path, help="for .npz: an .npz file of inputs, in place of texts")
    arguments = parser.parse_intermixed_args(words)
    for_texts = arguments.output.suffix == ".jsonl"
    if not for_texts and arguments.output.suffix != ".npz":
        parser.error("-o takes a .jsonl or .npz file")
    if bool(arguments.job) != for_texts or bool(arguments.graph) == for_texts:
        parser.error("a .jsonl file needs --job, and an .npz file needs --graph")
    if (arguments.query is not None) != (arguments.job == "rerank"):
        parser.error("--query and --job rerank go together")
    if sum(map(bool, (arguments.texts, arguments.input, arguments.tensors))) != 1:
        parser.error("give one of texts, --input and --tensors")
    return arguments


def main(words: list[str] | None = None) -> None:
    arguments = parse(words)
    records = read_records(arguments)
    if not records and not (arguments.tensors and arguments.graph):
        raise SystemExit("There is no text to record")
    # The file appears whole or not at all.
    with (
        torch.no_grad(),
        tempfile.TemporaryDirectory(dir=arguments.output.parent, prefix=".partial-") as scratch,
    ):
        draft = Path(scratch) / arguments.output.name
        if arguments.job:
            draft.write_text(record_texts(records, arguments), encoding="utf-8")
        else:
            np.savez(draft, allow_pickle=False, **record_tensors(records, arguments))
        os.replace(draft, arguments.output)


if __name__ == "__main__":
    main()
