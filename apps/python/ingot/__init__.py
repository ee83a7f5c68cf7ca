"""Ingot: fast transformer inference from ONNX files.

Threads may share any object. Calls release the GIL, and Ctrl-C interrupts them.
"""

from ingot._attention import (
    Attention,
    HeadNorm,
    MultiHeadAttention,
    RotaryEmbedding,
    RotaryOptions,
    attention,
)
from ingot._core import version as __version__
from ingot._errors import Cancelled, Error, OutOfMemory
from ingot._generator import (
    Completion,
    GenerateOptions,
    GenerationEvent,
    Generator,
    ScoreOptions,
    TextScore,
)
from ingot._group import Group
from ingot._labels import Classification, Classifier, Entity, MaskCandidate, MaskFiller
from ingot._model import Model, ModelOptions, Port
from ingot._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ingot._search import Embedder, RankedText, Reranker
from ingot._session import Session
from ingot._tensor import Tensor
from ingot._threads import Canceller
from ingot._tokenizer import Encoding, Tokenizer

__all__ = [
    "Attention",
    "Cancelled",
    "Canceller",
    "Classification",
    "Classifier",
    "Completion",
    "Embedder",
    "Encoding",
    "Entity",
    "Error",
    "ExecutionMode",
    "GenerateOptions",
    "GenerationEvent",
    "Generator",
    "GraphOptimizationLevel",
    "Group",
    "HeadNorm",
    "InferenceSession",
    "MaskCandidate",
    "MaskFiller",
    "Model",
    "ModelOptions",
    "MultiHeadAttention",
    "NodeArg",
    "OutOfMemory",
    "Port",
    "RankedText",
    "Reranker",
    "RotaryEmbedding",
    "RotaryOptions",
    "RunOptions",
    "ScoreOptions",
    "Session",
    "SessionOptions",
    "Tensor",
    "TextScore",
    "Tokenizer",
    "__version__",
    "attention",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
