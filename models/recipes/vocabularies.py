"""Small tokenizers of the three kinds, trained on a few sentences."""

import json
import string

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from tokenizers.processors import ByteLevel, RobertaProcessing, TemplateProcessing

VOCABULARY_SIZE = 300

CORPUS = [
    "The smith heats the iron until it glows, and then the hammer does the rest.",
    "A river runs past the old mill, where the miller weighs the grain each morning.",
    "Copper and tin make bronze; iron and carbon make steel.",
    "The children walked to the harbour to watch the boats come in with the tide.",
    "She asked whether the train would stop at the station before the bridge.",
    "It rained for three days, and the road to the north was under water.",
    "We don't know who left the lantern burning in the window of the house.",
    "In winter the market opens at nine and closes when the light is gone.",
    "The baker's daughter counted 12 loaves, 40 rolls and 7 cakes.",
    "Is the mountain higher than it looks from the other side of the valley?",
    "The cat sleeps on the warm stones while the dog waits at the door.",
    "They planted apple trees along the wall, and the trees are standing there still.",
    "Nothing that is made in a hurry lasts as long as the thing made with care!",
    "The teacher read the letter twice and put it in the drawer with the others.",
]


def word_piece() -> Tokenizer:
    """Uncased, with [PAD] = 0, [UNK] = 1, [CLS] = 2, [SEP] = 3 and [MASK] = 4."""
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    alphabet = string.ascii_lowercase + string.digits
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    # The trainer numbers "##" pieces in hash order, unless they are given to it beforehand.
    trainer = trainers.WordPieceTrainer(
        vocab_size=VOCABULARY_SIZE,
        special_tokens=special + [f"##{letter}" for letter in alphabet],
        initial_alphabet=list(alphabet),
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    description = json.loads(tokenizer.to_str())
    description["added_tokens"] = description["added_tokens"][: len(special)]
    tokenizer = Tokenizer.from_str(json.dumps(description))
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[("[CLS]", 2), ("[SEP]", 3)],
    )
    return tokenizer


def _byte_pairs(special: list[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY_SIZE,
        special_tokens=special,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def byte_level() -> Tokenizer:
    """For decoders, with <|endoftext|> = 0."""
    tokenizer = _byte_pairs(["<|endoftext|>"])
    tokenizer.post_processor = ByteLevel(trim_offsets=False)
    return tokenizer


def byte_level_with_markers() -> Tokenizer:
    """For encoders, with <s> = 0, <pad> = 1 and </s> = 2."""
    tokenizer = _byte_pairs(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    tokenizer.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    return tokenizer


def unigram() -> Tokenizer:
    """With <pad> = 0, </s> = 1 and <unk> = 2."""
    special = ["<pad>", "</s>", "<unk>"]
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    trainer = trainers.UnigramTrainer(
        vocab_size=VOCABULARY_SIZE, special_tokens=special, unk_token="<unk>", show_progress=False
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    # The trainer's last digits, and so its order of equally likely pieces, vary from run to run.
    trained = json.loads(tokenizer.to_str())["model"]["vocab"][len(special) :]
    pieces = sorted((piece, round(score, 1)) for piece, score in trained)
    tokenizer.model = models.Unigram([(token, 0.0) for token in special] + pieces, 2, False)
    tokenizer.post_processor = TemplateProcessing(
        single="$A </s>", pair="$A </s> $B </s>", special_tokens=[("</s>", 1)]
    )
    return tokenizer
