"""Options and fixtures shared by the Python tests."""

import json
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_addoption(parser):
    parser.addoption("--build-dir", type=Path, default=ROOT / "build", help="CMake's build folder")
    parser.addoption("--packages", type=Path, help="test the packages in this folder, not new ones")
    parser.addoption("--source-install", action="store_true", help="test `pip install git+URL`")
    parser.addoption(
        "--text-dir",
        type=Path,
        help="a folder with sentences.txt and paragraphs.txt, a text a line",
    )


def pytest_configure(config):
    """Tests import the module that was built."""
    sys.path.insert(0, str(config.getoption("--build-dir").resolve() / "python"))


@pytest.fixture(scope="session", autouse=True)
def temporary_weight_cache(tmp_path_factory):
    """No test reads or fills the user's own cache."""
    folder = tmp_path_factory.mktemp("weight_cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_CACHE_DIR", str(folder))
        patch.delenv("INGOT_CACHE_MB", raising=False)
        yield
    shutil.rmtree(folder)


@pytest.fixture(scope="session", autouse=True)
def no_downloads():
    """A missing path may look like a Hugging Face name. The oracles may still download."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_OFFLINE", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def local_ranks():
    """mpirun starts any number of ranks, as root too, and they talk only through shared memory."""
    settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,sm",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def build_dir(request):
    return request.config.getoption("--build-dir").resolve()


@pytest.fixture(scope="session")
def text_dir(request):
    folder = request.config.getoption("--text-dir")
    if folder is None or not folder.is_dir():
        pytest.skip("needs --text-dir")
    return folder.resolve()


class RunModel:
    """Runs the built `run-model`, and checks its exit status."""

    def __init__(self, program):
        self.program = program

    def __call__(self, *arguments, stdin=b"", status=0, timeout=300):
        command = [self.program, *(a if isinstance(a, bytes) else str(a) for a in arguments)]
        # Bytes, since text mode would hide carriage returns and cannot send invalid UTF-8.
        result = subprocess.run(command, input=stdin, capture_output=True, timeout=timeout)
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert result.returncode == status, f"{command}\n{result.stdout[-2000:]}\n{result.stderr}"
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, **options).stdout)

    def json_lines(self, *arguments, **options):
        *lines, rest = self(*arguments, **options).stdout.split("\n")
        assert rest == ""
        return [json.loads(line) for line in lines]

    def refuses(self, *arguments, naming=(), cause=(), **options):
        """Expects status 2, no result, and a message of one line.

        The line holds each string in `naming`, and matches each pattern in `cause`.
        """
        result = self(*arguments, status=2, **options)
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1, result.stderr
        for name in naming:
            assert name in result.stderr
        # Temporary folders hold the test's name, which would match its cause.
        without_folders = re.sub(r"\S*/", "", result.stderr)
        for pattern in cause:
            assert re.search(pattern, without_folders, re.IGNORECASE), result.stderr


@pytest.fixture(scope="session")
def run_model(build_dir):
    program = build_dir / "bin/run-model"
    if not program.is_file():
        pytest.fail(f"{program} is missing: run `make build`, or pass --build-dir")
    return RunModel(program)


@pytest.fixture(scope="session")
def exported():
    """Gives the folder of a real model by its name in models/export.py, exporting it if need be."""

    @cache
    def folder(name):
        subprocess.run([sys.executable, ROOT / "models/export.py", name], check=True)
        return ROOT / "models/exported" / name

    return folder
