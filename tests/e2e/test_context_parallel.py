"""`generate --context-parallel` under mpirun: one process's results, and no hang on a failure."""

import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest
from context_parallel import MPIRUN
from texts import Texts

from .oracles import EXACT, TINY, OnnxRuntime, assert_close, softmax, update_json
from .test_generate import DECODERS, GREEDY, SIXTEEN, recorded

ROOT = TINY.parents[1]
LLAMA = TINY / "llama"
SPLITTABLE = [name for name in DECODERS if "quantised" not in name]
FLAG = "--context-parallel"
TIMEOUT = 120


@pytest.fixture(autouse=True)
def needs_the_module(build_dir):
    if not (build_dir / "lib/libingot_mpi.so").exists():
        pytest.skip("built without MPI")


@pytest.fixture(scope="module")
def long_llama(tmp_path_factory):
    """Its positions are computed, so only its settings limit them."""
    folder = shutil.copytree(LLAMA, tmp_path_factory.mktemp("models") / "llama")
    update_json(folder / "config.json", max_position_embeddings=1_000_000)
    return folder


@pytest.fixture
def uneven_gpt2(tiny_copy):
    """It adds zeros from a table that 3 tokens exhaust, so chunks of 3 and 4 differ in plan."""
    folder = tiny_copy("gpt2")
    model = onnx.load(folder / "model.onnx")
    [head] = (node for node in model.graph.node if node.output[0] == "logits")
    head.output[0] = "plain"
    extra = onnx.parser.parse_graph(
        """extra () => () {
          table = Constant<value = float[3] {0, 0, 0}>()
          zero = Constant<value = int64[1] {0}>()
          one = Constant<value = int64[1] {1}>()
          sizes = Shape(input_ids)
          length = Gather(sizes, one)
          zeros = Slice(table, zero, length)
          nothing = ReduceSum(zeros)
          logits = Add(plain, nothing)
        }"""
    )
    model.graph.node.extend(extra.node)
    onnx.save(model, folder / "model.onnx")
    return folder


@pytest.fixture
def command(run_model):
    """Gives mpirun's command for groups of ranks, each as a count and its arguments."""

    def make(*groups):
        words = []
        for count, *arguments in groups:
            words += [":", "-n", count, run_model.program, "generate", *arguments, FLAG]
        return [MPIRUN, *map(str, words[1:])]

    return make


def finish(command, stdin="", status=0, **options):
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=TIMEOUT, **options
    )
    assert result.returncode == status, result.stderr
    return result


def messages(result):
    return re.findall(r"^run-model: (.*)", result.stderr, re.MULTILINE)


def process_of(launcher, rank):
    lists = Path(f"/proc/{launcher}/task").glob("*/children")
    [found] = [
        int(child)
        for child in " ".join(path.read_text() for path in lists).split()
        if f"OMPI_COMM_WORLD_RANK={rank}\0" in Path(f"/proc/{child}/environ").read_text()
    ]
    return found


def random_ids(length, vocabulary=256):
    return random.Random(length).choices(range(vocabulary), k=length)


def digits(length):
    return "".join(map(str, random_ids(length, 10)))


def assert_logits_agree(build_dir, folder, ranks, jobs):
    """With one process's at `exact`, as each job's level promises. Returns them."""
    (folder / "jobs.json").write_text(json.dumps(jobs, default=str))
    driver = [sys.executable, Path(__file__).with_name("rank_driver.py")]
    finish(
        [MPIRUN, "-n", str(ranks), *driver, build_dir, folder / "jobs.json", folder],
        env=os.environ | {"PYTHONPATH": ROOT / "apps/benchmarks"},
    )
    first, *others = (list(np.load(folder / f"{rank}.npz").values()) for rank in range(ranks))
    assert all(all(map(np.array_equal, first, other)) for other in others)
    found = iter(first)
    for model, level, texts in jobs:
        alone = ingot.Generator(model, precision="exact", threads=1)
        for ids in texts:
            split, expected = next(found), alone.logits(ids)
            name = f"{model.name}, {len(ids)} tokens, {level}"
            if level == "exact":
                assert_close(split, expected, name)
            else:
                p, q = softmax(expected.astype(float)), softmax(split.astype(float))
                divergence = (p * np.log(p / q)).sum(1).mean()
                assert divergence <= {"high": 0.0002, "fast": 0.005}[level], name
    return first


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_logits_are_those_of_one_process(build_dir, tmp_path, long_llama, uneven_gpt2, ranks):
    short = [random_ids(length) for length in (37, 1, 2, 3, 7, 63)]
    # The long text takes a second step, of one token or of many.
    long = [random_ids(1024 * ranks + 1), random_ids(1024 * ranks + 333)]
    jobs = [(TINY / name, "exact", short) for name in SPLITTABLE]
    jobs.append((uneven_gpt2, "exact", [random_ids(7 * ranks)]))
    jobs += [
        (long_llama, "exact", long),
        (long_llama, "high", long[1:]),
        (LLAMA, "fast", short[:1]),
    ]
    logits = assert_logits_agree(build_dir, tmp_path, ranks, jobs)
    assert_close(logits[0], OnnxRuntime(jobs[0][0]).first_output(short[0]))


@pytest.mark.parametrize(("ranks", "name"), [(2, "gpt2"), (3, "llama"), (4, "gpt2-no-past")])
def test_greedy_equals_pytorch(command, run_model, ranks, name):
    prompts, expected = recorded(TINY / name)
    arguments = [TINY / name, *prompts, "1", "12", "123", *GREEDY, *SIXTEEN, "--json"]
    result = finish(command((ranks, *arguments)))
    assert [json.loads(line)["tokens"] for line in result.stdout.splitlines()[:-3]] == expected
    assert result.stdout == run_model("generate", *arguments).stdout
    assert messages(result) == []


def test_the_cache_stays_split_as_generation_goes_on(command, run_model, long_llama):
    arguments = [long_llama, digits(3301), *GREEDY, "--max-tokens", 900, "--ignore-eos", "--json"]
    result = finish(command((3, *arguments, "--verbose", "--threads", 3)))
    assert result.stdout == run_model("generate", *arguments).stdout
    [shares] = re.findall(r"pages of the cache on each rank: (.*)", result.stderr)
    pages = [int(count) for count in shares.split()]
    assert len(pages) == 3
    assert max(pages) - min(pages) <= 4
    assert sum(pages) <= (3301 + 900) // 64 + 3


def test_prompts_from_standard_input_wait_for_pages_and_draw_alike(command, run_model, long_llama):
    """Only rank 0 has the input and the seed."""
    lines = [{"id": n, "text": digits(n)} for n in (200, 1, 3, 130, 77, 2) * 50]
    stdin = "".join(json.dumps(line) + "\n" for line in lines)
    arguments = [long_llama, "--input", "-", "--id-field", "id", "--json", *EXACT]
    arguments += ["--top-k", 3, "--max-tokens", 3, "--cache-tokens", 1000]
    result = finish(command((1, *arguments, "--seed", 5), (1, *arguments)), stdin)
    alone = run_model("generate", *arguments, "--seed", 5, stdin=stdin.encode())
    assert result.stdout == alone.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([LLAMA, "9" * 65], "prompt 1 needs 65 positions"),
        ([LLAMA, "--input", "absent.txt"], "absent.txt"),
        ([TINY / "gpt2-quantised", "a"], "quantises activations"),
        ([LLAMA, "a", "--no-fusion"], "needs fusion"),
    ],
    ids=["too long", "no input", "quantised", "unfused"],
)
def test_bad_input_gives_one_message(command, arguments, cause):
    result = finish(command((2, *arguments)), status=2)
    [message] = messages(result)
    assert cause in message
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ([TINY / "absent/model.onnx", "a"], "rank 2: .*absent"),
        ([TINY / "gpt2", "a"], "rank 2: .*files differ from rank 0"),
        ([LLAMA, "a", *EXACT], "ranks 0 and 2 differ"),
    ],
    ids=["no model", "another model", "another level"],
)
def test_rank_0_tells_of_a_rank_that_is_set_up_wrongly(command, other, cause):
    [message] = messages(finish(command((2, LLAMA, "a"), (1, *other)), status=2))
    assert re.search(cause, message)


def kill(process):
    os.kill(process, signal.SIGKILL)


def starve(process):
    """It can map a little more memory, and not the rest of its cache."""
    used = int(Path(f"/proc/{process}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(process, resource.RLIMIT_AS, (used + 2**19, used + 2**19))


@pytest.mark.parametrize(
    ("harm", "victim", "cause"),
    [
        (kill, 0, "rank 0 .*signal 9"),
        (kill, 2, "rank 2 .*signal 9"),
        (starve, 1, "run-model: error: .*rank 1: .*out of memory"),
    ],
    ids=["first killed", "last killed", "out of memory"],
)
def test_a_rank_that_fails_midway_ends_the_job(command, long_llama, tmp_path, harm, victim, cause):
    """The first prompt's line shows that the ranks are at work on the second."""
    lines = tmp_path / "prompts.txt"
    lines.write_text(f"1\n{digits(300_000)}\n")
    words = command((3, long_llama, "--input", lines, "--max-tokens", 1, "--json"))
    pipes = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with subprocess.Popen(words, **pipes) as job:
        try:
            assert job.stdout.readline()
            harm(process_of(job.pid, victim))
            errors = job.communicate(timeout=TIMEOUT)[1].decode()
        finally:
            job.terminate()
    assert job.returncode == 2 if harm is starve else job.returncode != 0
    assert re.search(cause, " ".join(errors.split())), errors


def test_only_the_module_links_mpi(build_dir, run_model):
    def links_mpi(path):
        return "libmpi" in subprocess.check_output(["ldd", path], text=True)

    assert links_mpi(build_dir / "lib/libingot_mpi.so")
    assert not links_mpi(run_model.program)


def test_without_mpirun_there_is_one_rank(run_model):
    arguments = ["generate", LLAMA, "The mill", *GREEDY, *SIXTEEN]
    assert run_model(*arguments, FLAG).stdout == run_model(*arguments).stdout


def test_without_the_module_only_the_option_fails(build_dir, run_model, tmp_path):
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    for library in build_dir.glob("lib/libingot.so.*"):
        shutil.copy(library, tmp_path / "lib")
    words = [shutil.copy(run_model.program, tmp_path / "bin"), "generate", LLAMA, "a", "--json"]
    assert finish(words).stdout
    assert "the MPI module cannot be loaded" in finish([*words, FLAG], status=2).stderr


@pytest.mark.slow
def test_a_bias_a_cap_and_a_window(build_dir, command, run_model, tmp_path):
    names = ["bloom-optimum-eager", "gemma-2-dynamo-eager", "mistral-optimum-sdpa"]
    subprocess.run([sys.executable, ROOT / "models/make_matrix.py", *names], check=True)
    models = [ROOT / "models/exported/seeded" / name for name in names]
    texts = [random_ids(length, 100) for length in (2, 3, 5, 9, 61)]
    assert_logits_agree(build_dir, tmp_path, 3, [(model, "exact", texts) for model in models])
    for model in models:
        arguments = [model, "1", digits(3), digits(29), *GREEDY, *SIXTEEN, "--json"]
        assert finish(command((4, *arguments))).stdout == run_model("generate", *arguments).stdout


@pytest.mark.slow
def test_over_tcp(command, run_model, long_llama):
    arguments = [long_llama, digits(5001), *GREEDY, *SIXTEEN, "--json"]
    loopback = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    result = finish(command((3, *arguments)), env=os.environ | loopback)
    assert result.stdout == run_model("generate", *arguments).stdout


@pytest.mark.slow
def test_a_real_model_keeps_each_levels_promise(build_dir, exported, tmp_path):
    model = exported("SmolLM2-135M-Instruct")
    texts = [Texts(model, None).passage(301).ids]
    jobs = [(model, level, texts) for level in ("exact", "high", "fast")]
    assert_logits_agree(build_dir, tmp_path, 3, jobs)


@pytest.mark.slow
def test_the_benchmark_gives_a_row_for_each_count_of_ranks(build_dir):
    script = ROOT / "apps/benchmarks/context_parallel.py"
    options = ["--build-dir", build_dir, "--tokens", "300", "--runs", "1"]
    rows = finish([sys.executable, script, *options]).stdout.splitlines()[2:]
    assert [row.split("|")[1].strip() for row in rows] == ["1", "2"]
