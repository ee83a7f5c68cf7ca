"""Tiny configurations of real architectures, with seeded weights."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer

from . import vocabularies
from .vocabularies import VOCABULARY_SIZE

POSITIONS = 64


@dataclass(frozen=True)
class Architecture:
    model_class: str
    options: dict[str, Any]
    tokenizer: Callable[[], Tokenizer] | None

    def build(self, attention: str) -> Any:
        model_class = getattr(transformers, self.model_class)
        config = model_class.config_class(**self.options, attn_implementation=attention)
        config.architectures = [self.model_class]
        model = model_class(config).eval().requires_grad_(False)
        seed_weights(model)
        return model


def seed_weights(model: Any) -> None:
    """Spread the weights, since the usual initialisation makes attention uniform and biases zero.

    A weight depends only on its name and shape, so every exporter gets the same model.
    """
    for name, weight in model.named_parameters():
        noise = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(weight.shape)
        if weight.ndim == 1:
            values = 0.2 * noise + (0 if name.endswith("bias") else 1)
        elif "relative_attention_bias" in name:
            values = noise
        elif name.endswith("SelfAttention.q.weight"):
            values = 0.05 * noise  # T5 does not scale its scores.
        else:
            values = 0.22 * noise
        weight.copy_(torch.from_numpy(values))


_LAYERS = {
    "num_hidden_layers": 2,
    "hidden_size": 32,
    "num_attention_heads": 2,
    "intermediate_size": 40,
}
_TEXT = {"vocab_size": VOCABULARY_SIZE, "max_position_embeddings": POSITIONS}
_END_OF_TEXT = {"bos_token_id": 0, "eos_token_id": 0}
# These two count positions from 2, after the padding token's id.
_OFFSET_POSITIONS = _LAYERS | _TEXT | {"max_position_embeddings": POSITIONS + 2}

BERT = Architecture("BertForMaskedLM", _LAYERS | _TEXT, vocabularies.word_piece)
BERT_FEATURES = Architecture("BertModel", _LAYERS | _TEXT, vocabularies.word_piece)
BERT_RERANKER = Architecture(
    "BertForSequenceClassification", _LAYERS | _TEXT | {"num_labels": 1}, vocabularies.word_piece
)
BERT_ENTITIES = Architecture(
    "BertForTokenClassification",
    _LAYERS | _TEXT | {"id2label": dict(enumerate(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]))},
    vocabularies.word_piece,
)
DISTILBERT = Architecture(
    "DistilBertForSequenceClassification",
    _TEXT
    | {"n_layers": 2, "dim": 32, "n_heads": 2, "hidden_dim": 40}
    | {"id2label": {0: "negative", 1: "neutral", 2: "positive"}},
    vocabularies.word_piece,
)
ROBERTA = Architecture(
    "RobertaModel",
    _OFFSET_POSITIONS | {"type_vocab_size": 1},
    vocabularies.byte_level_with_markers,
)
XLM_ROBERTA = Architecture("XLMRobertaModel", ROBERTA.options, ROBERTA.tokenizer)
MPNET = Architecture("MPNetModel", _OFFSET_POSITIONS, vocabularies.byte_level_with_markers)
T5_ENCODER = Architecture(
    "T5EncoderModel",
    {"vocab_size": VOCABULARY_SIZE, "num_layers": 2, "d_model": 32, "num_heads": 2}
    | {"d_kv": 16, "d_ff": 40, "relative_attention_num_buckets": 8}
    | {"relative_attention_max_distance": 16},
    vocabularies.unigram,
)
VIT = Architecture(
    "ViTForImageClassification",
    _LAYERS | {"image_size": 12, "patch_size": 4, "num_labels": 5},
    None,
)
GPT2 = Architecture(
    "GPT2LMHeadModel",
    _END_OF_TEXT
    | {"vocab_size": VOCABULARY_SIZE, "n_positions": POSITIONS}
    | {"n_layer": 2, "n_embd": 32, "n_head": 2, "n_inner": 40},
    vocabularies.byte_level,
)
LLAMA = Architecture(
    "LlamaForCausalLM",
    _LAYERS | _TEXT | _END_OF_TEXT | {"num_attention_heads": 4, "num_key_value_heads": 2},
    vocabularies.byte_level,
)


def _encoder(model_class: str, **options: Any) -> Architecture:
    return Architecture(model_class, _LAYERS | _TEXT | options, vocabularies.word_piece)


def _decoder(model_class: str, **options: Any) -> Architecture:
    options = _LAYERS | _TEXT | _END_OF_TEXT | {"pad_token_id": 0} | options
    return Architecture(model_class, options, vocabularies.byte_level)


_GROUPED = {"num_attention_heads": 4, "num_key_value_heads": 2}
# Windows are shorter than the test inputs, so that they hide keys.
MODERNBERT = _encoder(
    "ModernBertModel",
    local_attention=4,
    global_attn_every_n_layers=2,
    pad_token_id=0,
    reference_compile=False,
)
GEMMA2 = _decoder(
    "Gemma2ForCausalLM",
    **_GROUPED,
    head_dim=8,
    sliding_window=4,
    query_pre_attn_scalar=8,
    attn_logit_softcapping=3.0,
    tie_word_embeddings=False,
)
BLOOM = _decoder("BloomForCausalLM", num_attention_heads=4, tie_word_embeddings=False)
DEBERTA = _encoder(
    "DebertaV2Model",
    relative_attention=True,
    pos_att_type=["p2c", "c2p"],
    position_buckets=8,
    position_biased_input=False,
    norm_rel_ebd="layer_norm",
    share_att_key=True,
)
GPT_NEOX = _decoder("GPTNeoXForCausalLM")
DINOV2 = Architecture("Dinov2Model", _LAYERS | {"image_size": 12, "patch_size": 4}, None)
ALBERT = _encoder("AlbertModel", embedding_size=16)
OPT = _decoder("OPTForCausalLM", ffn_dim=40, word_embed_proj_dim=32)
MISTRAL = _decoder("MistralForCausalLM", **_GROUPED, sliding_window=4)
PHI = _decoder("PhiForCausalLM")
CLIP_TEXT = _encoder("CLIPTextModel", bos_token_id=2, eos_token_id=3, pad_token_id=0)
QWEN2 = _decoder("Qwen2ForCausalLM", **_GROUPED)
