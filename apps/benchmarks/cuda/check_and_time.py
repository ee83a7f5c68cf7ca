"""Check every CUDA kernel and model, then time Ingot beside PyTorch. Needs no network.

Run it from the unpacked archive of `make archive`, with a Python that has PyTorch for CUDA,
transformers 5, onnxscript, onnxruntime and pytest. The status is 1 if a check fails.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

ROOT = Path(__file__).resolve().parents[3]
sys.path.extend([str(ROOT / "models"), str(ROOT / "apps/benchmarks")])

import full_size  # noqa: E402
import rivals  # noqa: E402

RUN_MODEL = ROOT / "bin/run-model"
KERNEL_TESTS = ROOT / "bin/cuda_device_test"
CHECK_SECONDS = 300
COMPILE_SECONDS = 360  # from the start, which leaves two minutes for the timings


@dataclass(frozen=True)
class Workload:
    label: str
    model: str
    lengths: list[int]
    # The ways that PyTorch may take it, as rivals.prepare takes them. The quickest counts.
    arrangements: list[Any]


def decoding(batch: int) -> Workload:
    lengths = [full_size.PROMPT_LENGTH] * batch
    return Workload(f"GPT-2, a step at batch {batch}", "gpt2", lengths, [batch])


MIXED = sorted(full_size.MIXED_LENGTHS)
WORKLOADS = [
    Workload("BERT-base, 1 x 128", "bert", [128], [[[128]]]),
    Workload(
        "BERT-base, 64 mixed", "bert", full_size.MIXED_LENGTHS, [[MIXED], [MIXED[:32], MIXED[32:]]]
    ),
    decoding(1),
    decoding(32),
]


def use_pytorchs_cublas() -> None:
    """For the programs that this one starts, after any copy that the user has named."""
    copies = (Path(torch.__file__).parent.parent / "nvidia").glob("*/lib/libcublasLt.so.*")
    folders = [os.environ.get("LD_LIBRARY_PATH"), *(str(copy.parent) for copy in copies)]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))


def check_commands() -> dict[str, list[Any]]:
    models = [ROOT / "tests/cuda/test_models.py", "--build-dir", ROOT, "-k", "not shim"]
    commands: dict[str, list[Any]] = {"kernels": [KERNEL_TESTS]}
    commands["tiny models"] = [sys.executable, "-m", "pytest", *models]
    sanitizer = shutil.which("compute-sanitizer")
    if sanitizer is None:
        print("compute-sanitizer is not on the PATH, so its checks are left out")
        return commands
    # racecheck is slow, and only these use shared memory in ways that the others do not.
    shared = "*High/attention_bands:*High/*reductions:*High/softmax:*High/*_layers:*Blocks*"
    for tool, tests in {"memcheck": "*", "racecheck": shared}.items():
        command = [sanitizer, "--tool", tool, "--error-exitcode", 1, KERNEL_TESTS]
        commands[tool] = [*command, f"--gtest_filter={tests}"]
    return commands


def passes(name: str, command: list[Any]) -> bool:
    start = time.perf_counter()
    limited = ["timeout", CHECK_SECONDS, *command]
    result = subprocess.run(
        list(map(str, limited)), capture_output=True, text=True, errors="replace"
    )
    lines = result.stdout.splitlines()
    passed = result.returncode == 0 and "skipped" not in result.stdout.lower()
    if not passed:
        lines = [line for line in lines if not line.startswith(("[ RUN ", "[       OK"))]
        print(*lines[-40:], result.stderr[-2000:], sep="\n")
    seconds = time.perf_counter() - start
    print(f"{'passed' if passed else 'FAILED'}: {name}, in {seconds:.0f} s: {''.join(lines[-1:])}")
    return passed


def ingot_seconds(workload: Workload, folder: Path) -> float:
    command = [RUN_MODEL, "bench", folder / workload.model, "--device", "cuda", "--json"]
    command += ["--lengths", ",".join(map(str, workload.lengths)), "--seconds", "1.5"]
    if workload.model == "bert":
        return json.loads(full_size.output_of(*command))["median_ms"] / 1e3
    report = json.loads(full_size.output_of(*command, "--new-tokens", full_size.NEW_TOKENS))
    return len(workload.lengths) / report["decode_tokens_per_second"]


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def check_and_time(folder: Path) -> bool:
    """Everything is checked, exported and compiled at once. Then one thing is timed at a time."""
    processes: dict[tuple[str, bool], list[ProcessPoolExecutor]] = {}
    compilations = {}
    deadline = time.monotonic() + COMPILE_SECONDS
    for workload in WORKLOADS:
        for compiles in (False, True):
            for sizes in workload.arrangements:
                process = new_process()
                processes.setdefault((workload.label, compiles), []).append(process)
                compilations[process] = process.submit(
                    rivals.prepare, workload.model, sizes, compiles, "cuda"
                )
    exporters = {name: new_process() for name in full_size.MODELS}
    exports = [
        process.submit(full_size.prepare, name, RUN_MODEL, folder / name, "cuda")
        for name, process in exporters.items()
    ]
    commands = check_commands()
    with ThreadPoolExecutor(len(commands)) as pool:
        results = list(pool.map(passes, commands, commands.values()))
    for label, error, limit in (error for export in exports for error in export.result()):
        results.append(error <= limit)
        print(f"{'passed' if results[-1] else 'FAILED'}: {label} {error:.2g}, at most {limit:g}")
    ready = set()
    for process, compilation in compilations.items():
        try:
            compilation.result(max(0, deadline - time.monotonic()))
            ready.add(process)
        except Exception as error:  # a rival that fails must not cost the other timings
            print(f"PyTorch could not be prepared: {error!r:.500}")
            for worker in process._processes.values():
                worker.kill()

    print("\n| ms | Ingot | Eager | Ratio | Compiled | Ratio |\n|---|---|---|---|---|---|")
    for workload in WORKLOADS:
        ours = ingot_seconds(workload, folder)
        cells = [workload.label, f"{ours * 1e3:.3f}"]
        for compiles in (False, True):
            usable = ready.intersection(processes[workload.label, compiles])
            times = [process.submit(rivals.median_seconds).result() for process in usable]
            theirs = min(times, default=float("nan"))
            cells += [f"{theirs * 1e3:.3f}", f"{theirs / ours:.2f}"]
        print(f"| {' | '.join(cells)} |")
    return all(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help="a folder in which to keep the exported models")
    kept = parser.parse_args().models
    use_pytorchs_cublas()
    os.environ["OMP_NUM_THREADS"] = "2"  # a dozen processes share the machine
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        passed = check_and_time(kept or Path(scratch))
    print(f"\n{'All passed' if passed else 'Some FAILED'}, in {time.perf_counter() - start:.0f} s")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
