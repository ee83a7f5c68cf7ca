"""The rows of docs/models.md that are pretrained, or committed in models/tiny/."""

from .export_checks import HALF_TOLERANCE, Row

MINILM = "all-MiniLM-L6-v2"
# An activation near a tie rounds either way with the order of a sum, and moves by a whole step of
# 1/255 of its range. The seeded files' inputs are chosen away from ties, and these cannot be.
ROUNDING_TOLERANCE = 1e-1

PRETRAINED = [
    Row("BERT base, masked words", "Optimum", "SDPA", "bert-base-uncased", 12),
    Row("BERT base", "Optimum", "SDPA", "bert-base-uncased-features", 12),
    Row("MiniLM-L6", "hub", "eager", MINILM, 6),
    Row("MiniLM-L6", "hub", "quantised", f"{MINILM}-quantised", 6, ROUNDING_TOLERANCE),
    Row("MiniLM-L6", "hub", "converted to fp16", f"{MINILM}-fp16", 6, HALF_TOLERANCE),
    Row("MiniLM-L6", "hub", "optimised", f"{MINILM}-optimised", 6),
    Row("MiniLM-L6", "Optimum", "SDPA", f"{MINILM}-optimum", 6),
    Row("MiniLM-L6", "dynamo", "SDPA", f"{MINILM}-dynamo", 6),
    Row("DistilBERT", "Optimum", "SDPA", "distilbert-base-uncased", 6),
    Row("RoBERTa base", "Optimum", "SDPA", "roberta-base", 12),
    Row("XLM-R base", "Optimum", "SDPA", "xlm-roberta-base", 12),
    Row("MPNet base", "Optimum", "eager", "all-mpnet-base-v2", 12),
    Row("T5 small encoder", "Optimum", "eager", "t5-small-encoder", 6),
    Row("ViT base", "Optimum", "SDPA", "vit-base-patch16-224", 12),
    Row("GPT-2", "Optimum", "SDPA", "gpt2", 12),
    Row("DistilGPT2", "Optimum", "SDPA", "distilgpt2", 6),
    Row("DistilGPT2", "dynamo", "SDPA", "distilgpt2-dynamo", 6),
    Row("SmolLM2 135M", "Optimum", "SDPA", "SmolLM2-135M-Instruct", 30),
]

COMMITTED = [
    Row("BERT", "Optimum", "eager", "bert-opset11"),
    Row("BERT", "Optimum", "fp16", "bert-fp16", tolerance=HALF_TOLERANCE),
    Row("BERT", "Optimum", "eager, optimised", "bert-optimised"),
    Row("BERT", "Optimum", "eager, quantised", "bert-quantised"),
    Row("BERT", "Optimum", "eager, optimised, quantised", "bert-optimised-quantised"),
    Row("BERT", "dynamo", "SDPA", "bert-dynamo18"),
    Row("GPT-2", "Optimum", "merged", "gpt2-merged"),
    Row("GPT-2", "Optimum", "no past", "gpt2-no-past"),
    Row("GPT-2", "Optimum", "eager, optimised", "gpt2-optimised"),
    Row("GPT-2", "Optimum", "SDPA, quantised", "gpt2-quantised"),
    Row("GPT-2", "dynamo", "SDPA", "gpt2-dynamo18"),
    Row("Megatron layers", "built by script", "stacked past", "megatron"),
    Row("Megatron GPT-2", "built by script", "stacked past", "megatron-gpt2"),
]
