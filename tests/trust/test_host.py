"""A host that runs for months: threads, forks, flat memory, and failures that it outlives.

With `-s`, each test prints its figures.
"""

import subprocess

import pytest

from ..e2e.oracles import TINY

MODELS = {"run": "bert-opset11", "embed": "bert-opset11", "generate": "llama"}
each_job = pytest.mark.parametrize("job", MODELS)


def quick_and_slow(quick, slow):
    return pytest.mark.parametrize("count", [quick, pytest.param(slow, marks=pytest.mark.slow)])


@pytest.fixture
def host(build_dir):
    def play(scenario, job, count, precision="high", threads=2):
        arguments = [scenario, job, TINY / MODELS[job], precision, threads, count]
        command = [build_dir / "bin/host_driver", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=900)
        assert result.returncode == 0, result.stderr
        figures = {name: int(value) for name, value in map(str.split, result.stdout.splitlines())}
        print(scenario, job, count, figures)
        return figures

    return play


@each_job
@pytest.mark.parametrize(("precision", "threads"), [("exact", 1), ("high", 2), ("fast", 2)])
def test_eight_threads_share_a_model(host, job, precision, threads):
    assert host("threads", job, 16, precision, threads) == {"calls": 128}


@each_job
@pytest.mark.parametrize("restarts", [True, False])
def test_forks_after_a_load_and_after_a_run(host, job, restarts, monkeypatch):
    monkeypatch.setenv("KMP_INIT_AT_FORK", "FALSE")  # as importing scikit-learn does
    if restarts:
        monkeypatch.delenv("KMP_INIT_AT_FORK")
    assert host("fork", job, 2, "fast") == {"forks": 7}


def assert_flat(figures):
    assert figures["more_heap_kib"] <= 64
    # The allocator's free space comes and goes.
    assert figures["more_resident_kib"] <= 2048
    assert figures["more_mapped_kib"] <= 2048
    assert figures["more_mappings"] <= 2
    assert figures["more_descriptors"] == figures["more_threads"] == 0


@each_job
@quick_and_slow(2_000, 100_000)
def test_calls_of_random_sizes_leave_memory_flat(host, job, count):
    assert_flat(host("calls", job, count, threads=1))


@each_job
@quick_and_slow(40, 1_000)
def test_loads_and_unloads_leave_memory_flat(host, job, count):
    assert_flat(host("loads", job, count, "fast"))


@each_job
@quick_and_slow(32, 400)
def test_any_allocation_may_fail(host, job, count):
    assert host("allocations", job, count, "fast")["failures"] >= count


@each_job
def test_address_space_and_threads_may_run_out(host, job):
    figures = host("address_space", job, 48, "fast", threads=3)
    assert 0 < figures["failures_to_start_threads"] <= figures["failures"] < 48
