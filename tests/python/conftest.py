"""Runs Python in a process of its own, with the built module in reach."""

import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def python(build_dir):
    def run(*arguments, status=0, **options):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(build_dir / "python")},
            capture_output=True,
            encoding="utf-8",
            timeout=600,
            **options,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
