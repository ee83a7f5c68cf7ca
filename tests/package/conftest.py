"""The packages, and a place to use them from which the checkout cannot be seen."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# The models stay in reach. An empty file system covers the rest of the checkout, with .env/.
HIDE = 'mount --rbind "$1/models" "$2" && mount -t tmpfs none "$1" && shift 2 && exec "$@"'
# What a user's shell would hold too.
INHERITED = re.compile(r"HOME|LANG|INGOT_CACHE_DIR|(HF|PIP)_.*|.*_PROXY|SSL_.*|.*_CA_BUNDLE", re.I)


class Outside:
    """Runs a command with only the system's programs, and gives what it prints."""

    def __init__(self, folder):
        self.folder, self.models = folder, folder / "models"
        self.models.mkdir()

    def __call__(self, *command, status=0, **variables):
        inherited = {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)}
        hidden = [
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            HIDE,
            "sh",
            ROOT,
            self.models,
        ]
        result = subprocess.run(
            [*map(str, [*hidden, *command])],
            cwd=self.folder,
            env=inherited | {"PATH": "/usr/bin:/bin"} | variables,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, f"{command}\n{result.stdout}\n{result.stderr}"
        return result.stdout


@pytest.fixture(scope="session")
def outside(tmp_path_factory, exported):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode != 0:
        pytest.skip("needs a mount namespace of its own")
    for name in "bert-base-uncased", "gpt2":
        exported(name)
    run = Outside(tmp_path_factory.mktemp("outside"))
    assert run("ls", "-A", ROOT) == ""
    yield run
    shutil.rmtree(run.folder)


def make(*arguments):
    subprocess.run(["make", "-C", ROOT, *arguments], check=True)


@pytest.fixture(scope="session")
def packages(request, build_dir):
    if given := request.config.getoption("--packages"):
        return given.resolve()
    folder = build_dir / "dist"
    shutil.rmtree(folder, ignore_errors=True)
    make("package", f"BUILD={os.path.relpath(build_dir, ROOT)}", f"DIST={folder}")
    return folder


@pytest.fixture(scope="session")
def archive(packages, outside):
    """Unpacked, and then moved."""
    [file] = packages.glob("ingot-*-linux-x86_64.tar.gz")
    with tarfile.open(file) as contents:
        contents.extractall(outside.folder, filter="data")
    return (outside.folder / file.name.removesuffix(".tar.gz")).rename(outside.folder / "moved")


@pytest.fixture(scope="session")
def new_environment(outside):
    """Makes a virtual environment of a version of Python: the system's, if it has that version."""

    def create(version, name):
        python = Path(f"/usr/bin/python{version}")
        if not python.exists():
            prefix = outside.folder / f"python{version}"
            command = [sys.executable, "tools/install_env.py", "environment.yml", prefix]
            options = {"cwd": ROOT, "env": os.environ | {"PYTHONPATH": ".bootstrap"}}
            subprocess.run([*command, f"--only=python={version}"], check=True, **options)
            python = prefix / "bin/python"
        outside(python, "-m", "venv", "--without-pip", name)
        return outside.folder / name

    return create


@pytest.fixture(scope="session")
def with_wheel(packages, new_environment):
    """An environment in which pip has chosen and installed a wheel."""

    @cache
    def environment(version):
        folder = new_environment(version, f"wheel for {version}")
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet"]
        subprocess.run([*pip, "--no-compile", "numpy"], check=True)
        subprocess.run([*pip, "--no-index", "--find-links", packages, "ingot-runtime"], check=True)
        return folder

    return environment
