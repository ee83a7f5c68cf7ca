"""Ingot, from text, through the C interface. The structures follow c_api.h."""

import ctypes as c
from typing import Any

import numpy as np
from engines import Floats, Subject, Text

PRECISIONS = {"ingot-high": 0, "ingot-exact": 1, "ingot-fast": 2}
MEAN_POOLING = 1
FLOAT32 = 1
MAX_LENGTH = 512

SIZE = c.c_size_t
POINTER = c.c_void_p


def structure(**fields: Any) -> Any:
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


CText = structure(data=c.c_char_p, size=SIZE)
TokenIds = structure(data=c.POINTER(c.c_int32), size=SIZE)
ModelOptions = structure(
    precision=c.c_int,
    device=c.c_int,
    threads=c.c_int,
    no_fusion=c.c_bool,
    file=c.c_char_p,
    revision=c.c_char_p,
    offline=c.c_bool,
    progress=c.c_void_p,
    progress_context=c.c_void_p,
)
EmbedOptions = structure(
    pooling=c.c_int,
    normalize=c.c_int,
    max_length=SIZE,
    prompt=c.c_char_p,
    prompt_name=c.c_char_p,
    dimensions=SIZE,
    batch_size=SIZE,
)
GenerateOptions = structure(
    max_tokens=SIZE,
    temperature=c.c_float,
    top_k=SIZE,
    top_p=c.c_float,
    seed=c.c_uint64,
    stop=POINTER,
    stop_count=SIZE,
    ignore_eos=c.c_bool,
    batch_size=SIZE,
    first_prompt=SIZE,
    min_p=c.c_float,
    repetition_penalty=c.c_float,
    max_length=SIZE,
    cache_tokens=SIZE,
)
Callback = c.CFUNCTYPE(c.c_bool, POINTER, POINTER)


def c_texts(texts: list[Text]) -> tuple[Any, SIZE]:
    encoded = [text.text.encode() for text in texts]
    return (CText * len(texts))(*((each, len(each)) for each in encoded)), SIZE(len(texts))


class Loaded:
    """Handles last as long as the process, which measures one model."""

    def __init__(self, subject: Subject) -> None:
        self.library = c.CDLL(subject.library)
        options = ModelOptions(precision=PRECISIONS[subject.mode], threads=subject.threads)
        self.model = self.create("model_load", bytes(subject.folder), c.byref(options))

    def get(self, result: Any, name: str, *arguments: Any) -> Any:
        function = getattr(self.library, f"ingot_{name}")
        function.restype = result
        return function(*arguments)

    def call(self, name: str, *arguments: Any) -> None:
        if self.get(c.c_int, name, *arguments) != 0:
            raise RuntimeError(self.get(c.c_char_p, "last_error").decode())

    def create(self, name: str, *arguments: Any) -> POINTER:
        handle = POINTER()
        self.call(name, *arguments, c.byref(handle))
        return handle

    def numbers(self, tensor: POINTER) -> Floats:
        data = self.get(c.POINTER(c.c_float), "tensor_data", tensor)
        return np.ctypeslib.as_array(data, [self.get(SIZE, "tensor_count", tensor)]).copy()


class Encoder(Loaded):
    corpus_batch_sizes: tuple[int, ...] = (256,)  # it makes its own batches

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        options = EmbedOptions(pooling=MEAN_POOLING, max_length=MAX_LENGTH)
        self.embedder = self.create("embedder_create", self.model, c.byref(options))
        self.dimensions = self.get(SIZE, "embedder_dimensions", self.embedder)

    def run(self, texts: list[Text]) -> Floats:
        vectors = np.empty((len(texts), 1, self.dimensions), np.float32)
        self.call("embedder_encode", self.embedder, *c_texts(texts), vectors.ctypes, None)
        return vectors


class Classifier(Loaded):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.session = self.create("session_create", self.model)

    def run(self, images: list[Floats]) -> Floats:
        pixels, logits = np.stack(images), POINTER()
        shape = (c.c_int64 * pixels.ndim)(*pixels.shape)
        given = self.create("tensor_borrow", FLOAT32, shape, SIZE(pixels.ndim), pixels.ctypes)
        self.call("session_run", self.session, c.byref(given), SIZE(1), c.byref(logits), SIZE(1))
        self.get(None, "tensor_free", given)
        return self.numbers(logits).reshape(len(images), -1)


class Decoder(Loaded):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.generator = self.create("generator_create", self.model)
        self.go_on = Callback(lambda _context, _event: True)

    def generate(self, prompts: list[Text], count: int) -> None:
        options = c.byref(
            GenerateOptions(max_tokens=count, top_p=1, ignore_eos=True, repetition_penalty=1)
        )
        self.call(
            "generator_generate", self.generator, *c_texts(prompts), options, self.go_on, None
        )

    def logits(self, ids: list[int]) -> Floats:
        given = TokenIds((c.c_int32 * len(ids))(*ids), len(ids))
        tensor = self.create("generator_logits", self.generator, given)
        logits = self.numbers(tensor)
        self.get(None, "tensor_free", tensor)
        return logits.reshape(len(ids), -1)
