"""The wheels and an install from source, with the checkout out of reach."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tests.e2e.oracles import assert_close, pooled, unit

from .jobs import DECODER, ENCODER, ROOT, check_command, check_module, write_product

pytestmark = pytest.mark.slow

# Each library works before and after the others come, also with their symbols made global.
BESIDE_OTHERS = """
import json, os, sys
import numpy
encoder, scope, *names = sys.argv[1:]
sys.setdlopenflags(os.RTLD_NOW | getattr(os, scope))
operands = dict(numpy.load("operands.npz"))
def product(name):
    module = __import__(name)
    if name == "torch":
        return (module.tensor(operands["a"]) @ module.tensor(operands["b"])).numpy()
    if name == "onnx":
        module.checker.check_model("product.onnx", full_check=True)
        return operands["a"] @ operands["b"]
    return module.InferenceSession("product.onnx").run(None, operands)[0]
products = [product(name).tolist() for name in names * 2]
import ingot, torch
torch.ones(1 << 20).exp().sum()  # a team of PyTorch's OpenMP, and then one of Ingot's
vector = ingot.Embedder(encoder, threads=2, precision="exact").encode(["the mill " * 20])
torch.ones(1 << 20).exp().sum()
print(json.dumps([ingot.__file__, products, vector.tolist()]))
"""

# Python ends a daemon thread by unwinding it with the system's libgcc, through Ingot's frames.
EXIT_DURING_A_RUN = """
import sys, threading, time
import ingot
embedder = ingot.Embedder(sys.argv[1], threads=1)
def work():
    while True:
        embedder.encode(["the mill"])
threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
print("done")
"""

FORK = """
import os, sys
import ingot
embedder = ingot.Embedder(sys.argv[1], threads=2)
texts = ["the mill " * 20] * 8
before = embedder.encode(texts)
if os.fork() == 0:
    os._exit(int((embedder.encode(texts) != before).any()))
print(os.wait()[1], (embedder.encode(texts) == before).all())
"""


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_the_command_and_the_module_run(outside, with_wheel, version):
    check_command(outside, with_wheel(version) / "bin/run-model")
    check_module(outside, with_wheel(version) / "bin/python")


def test_the_stable_abi_serves_a_later_python(outside, with_wheel):
    check_module(outside, with_wheel("3.14") / "bin/python")


def test_the_command_imports_nothing_heavy(with_wheel):
    command = [with_wheel("3.11") / "bin/run-model", "--version"]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "_ingot_run_model" in imported
    assert not imported & {"ingot", "numpy"}


def test_the_command_ends_as_the_program_itself_does(outside, with_wheel, archive):
    def status_with_closed_output(program):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer) as output:
            command = [program, "tokenize", ROOT / "models" / DECODER, "a"]
            return subprocess.run(command, stdout=output).returncode

    command = with_wheel("3.11") / "bin/run-model"
    outside(command, "inspect", "/absent.onnx", status=2)
    for program in command, archive / "bin/run-model":
        assert status_with_closed_output(program) == -signal.SIGPIPE


def test_the_process_can_fork_after_a_run(outside, with_wheel):
    python = with_wheel("3.11") / "bin/python"
    assert outside("timeout", 120, python, "-c", FORK, outside.models / ENCODER) == "0 True\n"


def test_the_process_can_exit_during_a_run(outside, with_wheel):
    python = with_wheel("3.11") / "bin/python"
    assert outside(python, "-c", EXIT_DURING_A_RUN, outside.models / ENCODER) == "done\n"


@pytest.mark.parametrize(
    "order",
    [
        "RTLD_LOCAL ingot torch onnx onnxruntime",
        "RTLD_LOCAL onnxruntime onnx torch ingot",
        "RTLD_GLOBAL ingot onnxruntime onnx torch",
        "RTLD_GLOBAL torch onnx ingot onnxruntime",
    ],
)
def test_it_shares_a_process(with_wheel, tmp_path, order):
    [installed] = with_wheel("3.12").glob("lib/*/site-packages/ingot")
    (tmp_path / "ingot").symlink_to(installed)
    expected, encoder = write_product(tmp_path), ROOT / "models" / ENCODER
    command = [sys.executable, "-c", BESIDE_OTHERS, encoder, *order.split()]
    file, products, vector = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert file.startswith(str(tmp_path))
    assert_close(products, [expected] * 8)
    assert_close(unit(vector), unit(pooled(encoder, ["the mill " * 20])))


def test_a_hub_name_gives_sentence_transformers_vector(outside, with_wheel):
    from sentence_transformers import SentenceTransformer

    command = [with_wheel("3.11") / "bin/run-model", "embed", "Xenova/all-MiniLM-L6-v2", "hello"]
    printed = json.loads(outside(*command, HF_HUB_CACHE=str(outside.folder / "hub")))
    expected = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode("hello")
    assert_close(printed["embedding"], expected, tolerance=0.005)
    assert unit(printed["embedding"]) @ expected > 0.99999


def test_pip_builds_a_git_url_from_source(request):
    if not request.config.getoption("--source-install"):
        pytest.skip("needs --source-install, which `make test-source-install` passes")
    outside = request.getfixturevalue("outside")
    environment = request.getfixturevalue("new_environment")("3.11", "from source")
    python, clone = environment / "bin/python", outside.folder / "clone.git"
    subprocess.run(["git", "clone", "--quiet", "--bare", ROOT, clone], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "pip"], check=True)

    # No compiler, CMake or binutils is in reach.
    programs, temporary = outside.folder / "programs", outside.folder / "temporary"
    programs.mkdir()
    temporary.mkdir()
    for path in filter(None, map(shutil.which, ["git", "uname", "ccache"])):
        (programs / os.path.basename(path)).symlink_to(path)
    speed = re.compile(
        "CCACHE_.*|CMAKE_(BUILD_PARALLEL_LEVEL|CXX_COMPILER_LAUNCHER|TOOLCHAIN_FILE)"
    )
    settings = {name: value for name, value in os.environ.items() if speed.fullmatch(name)}
    install = [python, "-m", "pip", "install", "--no-clean", f"git+file://{clone}"]
    outside("env", f"PATH={programs}", *install, TMPDIR=str(temporary), **settings)

    [records] = temporary.glob("*/.env/conda-meta")
    installed = {path.name.rsplit("-", 2)[0] for path in records.glob("*.json")}
    assert "onednn" in installed
    assert not installed & {"pytorch", "clang-tools", "gtest"}
    assert not list(records.parent.glob("lib/*/site-packages/ray"))
    outside("rm", "-r", temporary)
    check_command(outside, environment / "bin/run-model")
    check_module(outside, python)
