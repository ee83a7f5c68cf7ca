"""Threads, signals, cancelling, streams, forks and the end of the process."""

import asyncio
import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import ingot
import numpy as np
import pytest

from tests.e2e.oracles import TINY

from .graphs import powers, slow_product

TEXT = "the miller weighs the grain each morning, and then the hammer does the rest"
ENDLESS = {"max_tokens": 10**6, "ignore_eos": True}
# In seconds of this process's CPU time, which a busy host does not stretch. Left alone, each long
# call takes over five times as much.
PROMPTLY = 1.0


def session_run():
    session = ingot.Session(powers(200), threads=2)
    return lambda long: session.run({"x": np.eye(2048 if long else 2, dtype=np.float32)})["y"]


def attention_call():
    call = ingot.Attention(1, 64, threads=2)
    return lambda long: call(*[np.ones((1, 2**17 if long else 2, 1, 64), np.float32)] * 3)


def text_job(job, name, method, *first, **options):
    def make():
        call = getattr(job(TINY / name, threads=2), method)
        return lambda long: repr(call(*first, [TEXT] * (400_000 if long else 1), **options))

    return make


LONG_CALLS = {
    "run": session_run,
    "attention": attention_call,
    "embed": text_job(ingot.Embedder, "bert-opset11", "encode"),
    "rerank": text_job(ingot.Reranker, "bert-reranker", "score", "the mill"),
    "classify": text_job(ingot.Classifier, "distilbert", "classify"),
    "score": text_job(ingot.Generator, "gpt2", "score"),
    "generate": text_job(ingot.Generator, "gpt2", "generate", max_tokens=20),
}


@contextmanager
def ended_promptly(action, error):
    """Another thread acts once the work is under way, which it could not if the GIL were held."""
    start, acted = time.process_time(), []

    def act():
        while time.process_time() < start + 0.15:
            time.sleep(0.005)
        acted.append(time.process_time())
        action()

    other = threading.Thread(target=act)
    other.start()
    with pytest.raises(error):
        yield
    other.join()
    assert acted[0] - start < PROMPTLY and time.process_time() - acted[0] < PROMPTLY


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def keyboard():
    """A shell starts its background jobs with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def generator():
    return ingot.Generator(TINY / "llama")


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_or_another_thread_ends_a_long_call(keyboard, name):
    call = LONG_CALLS[name]()
    expected = call(long=False)
    with ended_promptly(press_ctrl_c, KeyboardInterrupt):
        call(long=True)
    with ingot.Canceller() as canceller, ended_promptly(canceller.cancel, ingot.Cancelled):
        call(long=True)
    np.testing.assert_array_equal(call(long=False), expected)


@pytest.mark.parametrize(("threads", "steps_before"), [(1, 0), (2, 0), (4, 0), (2, 1), (4, 2)])
def test_a_reference_product_ends_on_whichever_thread_runs_it(threads, steps_before):
    session = ingot.Session(slow_product(steps_before), threads=threads)
    small, large = (np.ones((size, size), np.int64) for size in (2, 2400))
    expected = session.run({"x": small})["y"]
    with ingot.Canceller() as canceller, ended_promptly(canceller.cancel, ingot.Cancelled):
        session.run({"x": large})
    np.testing.assert_array_equal(session.run({"x": small})["y"], expected)


def test_ctrl_c_ends_a_stream_that_has_yet_to_yield(keyboard, generator):
    with ended_promptly(press_ctrl_c, KeyboardInterrupt):
        next(generator.events([TEXT] * 2_000_000))
    assert not [each for each in threading.enumerate() if each.name == "ingot"]


def test_a_handler_that_returns_lets_the_call_go_on_but_cannot_call_too(keyboard):
    call, canceller, refusals = session_run(), ingot.Canceller(), []

    def handle(*_):
        with pytest.raises(ingot.Error) as refusal:
            call(long=False)
        refusals.append(str(refusal.value))
        canceller.cancel()

    signal.signal(signal.SIGINT, handle)
    with canceller, ended_promptly(press_ctrl_c, ingot.Cancelled):
        call(long=True)
    assert "signal handler" in refusals[0]


def test_terminate_ends_a_run_as_in_onnx_runtime():
    session, options = ingot.InferenceSession(powers(200)), ingot.RunOptions()
    with ended_promptly(lambda: setattr(options, "terminate", True), ingot.Cancelled):
        session.run(None, {"x": np.eye(2048, dtype=np.float32)}, options)
    options.terminate = False
    assert session.run(None, {"x": [[1]]}, options) == [1]


def test_a_canceller_holds_for_its_block_and_follows_its_context(generator):
    with ingot.Canceller() as outer, ingot.Canceller():
        outer.cancel()
        with pytest.raises(ingot.Cancelled):
            asyncio.run(asyncio.to_thread(generator.generate, TEXT))
        with pytest.raises(ingot.Cancelled):
            next(generator.stream(TEXT))
    assert outer.cancelled
    assert generator.complete(TEXT, max_tokens=1)[0].tokens


@pytest.mark.parametrize("name", LONG_CALLS)
def test_threads_share_an_object(name):
    call = LONG_CALLS[name]()
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(call, [False] * 24))
    for result in results:
        np.testing.assert_array_equal(result, call(long=False))


def test_a_stream_waits_for_its_reader_and_ends_with_it(generator):
    before = set(threading.enumerate())
    for _ in generator.events([TEXT] * 2000, **ENDLESS):
        [worker] = set(threading.enumerate()) - before
        clock, spent = time.pthread_getcpuclockid(worker.ident), None
        while spent != (spent := time.clock_gettime(clock)):
            time.sleep(0.05)
        assert spent < PROMPTLY and worker.is_alive()
        break
    assert not worker.is_alive()


def test_streams_and_calls_on_one_generator_interleave(generator):
    options = {"max_tokens": 40, "ignore_eos": True}
    streams = [generator.stream(prompt, **options) for prompt in (TEXT, "A")]
    firsts = [next(stream) for stream in streams]
    expected = generator.generate([TEXT, "A"], **options)
    assert [first + "".join(rest) for first, rest in zip(firsts, streams, strict=True)] == expected


FORKS = """
import multiprocessing, sys, threading, time
import ingot
embedder = ingot.Embedder(sys.argv[1] + "/bert-opset11", threads=2)
generator = ingot.Generator(sys.argv[1] + "/llama", threads=2)
def work(text):
    return embedder.encode(text).tolist(), "".join(generator.stream(text, max_tokens=8))
def in_children():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map(work, ["the mill", "iron"], 1)
after_a_load = in_children()
expected = [work("the mill"), work("iron")]
unfinished = generator.events("A", max_tokens=40, ignore_eos=True)
next(unfinished)
# Until it waits for its reader, the stream's thread may hold a lock that a child would need.
[worker] = [each for each in threading.enumerate() if each.name == "ingot"]
while sys._current_frames()[worker.ident].f_code.co_name != "wait":
    time.sleep(0.001)
assert after_a_load == expected == in_children() == [work("the mill"), work("iron")]
print(len(list(unfinished)))
"""


def test_children_of_a_fork_use_their_parents_objects(python):
    assert python("-c", FORKS, TINY).stdout == "39\n"


EXITS = """
import sys, threading, time
import ingot
generator = ingot.Generator(sys.argv[1] + "/llama")
unfinished = generator.events("A", max_tokens=60, ignore_eos=True)
next(unfinished)
def work(count):
    while True:
        generator.score(["the mill"] * count)
for count in (1, 10**6):
    threading.Thread(target=work, args=[count], daemon=True).start()
time.sleep(0.1)
sys.exit(3)
"""


def test_python_ends_quietly_during_other_threads_calls(python):
    assert python("-c", EXITS, TINY, status=3).stderr == ""


NO_MEMORY = """
import resource, sys
import ingot
tokenizer, text = ingot.Tokenizer(sys.argv[1] + "/bert"), "a " * 20_000_000
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + len(text) + 2**24, -1))
try:
    tokenizer.encode(text)
except MemoryError as error:
    print(type(error).__name__, len(tokenizer.encode("a").ids))
"""


def test_a_failed_allocation_is_a_memory_error(python):
    assert python("-c", NO_MEMORY, TINY).stdout == "OutOfMemory 3\n"


ONE_RANK = """
import sys
import ingot
generator = ingot.Generator(sys.argv[1] + "/llama", group=ingot.Group())
unfinished = generator.events("A", max_tokens=40, ignore_eos=True)
first = next(unfinished)
try:
    generator.generate("A")
except ingot.Error as error:
    print(error)
list(unfinished)
assert generator.complete("A", max_tokens=1)[0].tokens == [first.token]
"""


@pytest.mark.slow
def test_a_group_takes_one_call_at_a_time(python):
    assert "unfinished stream" in python("-c", ONE_RANK, TINY).stdout


TOGETHER = """
import ctypes, importlib, sys
# PyPI's onnxruntime would load the system's, which is too old for all that conda built.
ctypes.CDLL(sys.prefix + "/lib/libstdc++.so.6")
path, *names = sys.argv[1:]
feed = {"input_ids": [[2, 40, 3]], "attention_mask": [[1, 1, 1]]}
uses = {
    "ingot": lambda m: m.InferenceSession(path, precision="exact").run(None, feed)[0],
    "onnxruntime": lambda m: m.InferenceSession(path).run(None, feed)[0],
    "onnx": lambda m: m.checker.check_model(m.load(path), full_check=True),
    "torch": lambda m: (m.ones(256, 256) @ m.ones(256, 256)).sum().item(),
}
for name in names * 2:
    globals()[name] = uses[name](importlib.import_module(name))
print(abs(ingot - onnxruntime).max() < 1e-4, torch == 256**3)
"""


@pytest.mark.parametrize(
    "order",
    [
        pytest.param(
            (*others[:place], "ingot", *others[place:]), marks=[pytest.mark.slow] * (place > 0)
        )
        for place, others in zip(
            [0, 3, 1, 2, 1, 3],
            itertools.permutations(["torch", "onnx", "onnxruntime"]),
            strict=True,
        )
    ],
    ids="-".join,
)
def test_it_shares_a_process_with_its_peers(python, order):
    assert python("-c", TOGETHER, TINY / "roberta/model.onnx", *order).stdout == "True True\n"
