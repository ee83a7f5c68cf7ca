"""Runs the fuzzers of a build, one after another. `make fuzz` calls this.

Each keeps its corpus in BUILD/corpus/NAME, and saves an input that fails in BUILD/findings.
Options such as -timeout=60 go to libFuzzer.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

# A tensor of any size may be asked for, and is refused if it cannot be had. The rest is for speed.
SANITIZERS = {
    "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=1024"
    ":quarantine_size_mb=32:malloc_context_size=2:detect_stack_use_after_return=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}
COMMON = ["-timeout=30", "-rss_limit_mb=4096", "-print_final_stats=1"]
OPTIONS = {
    "onnx": ["-max_len=32768", "-entropic_scale_per_exec_time=1", "-len_control=0"],
    "tokenizer": ["-max_len=8192"],
    "array": ["-max_len=4096"],
    "cache": ["-use_cmp=0", "-use_memmem=0"],
}


def write_seeds(name, corpus):
    from .seeds import SEEDS  # slow to import, and needed only once

    seeds = list(SEEDS[name]())
    corpus.mkdir(parents=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)


def fuzz(build, name, seconds, options):
    corpus, findings = build / "corpus" / name, build / "findings"
    if not corpus.is_dir():
        write_seeds(name, corpus)
    findings.mkdir(exist_ok=True)
    command = [build / f"bin/{name}_fuzzer", corpus, *COMMON, *OPTIONS[name], *options]
    command += [f"-max_total_time={seconds}", f"-artifact_prefix={findings}/{name}-"]
    if name == "cache":
        command.append(f"--seed-entry={corpus}/seed-entry")
    return subprocess.run(command, env=SANITIZERS | os.environ).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="+", choices=OPTIONS)
    parser.add_argument("--seconds", type=int, default=1200, help="for each fuzzer")
    arguments, options = parser.parse_known_args()
    failed = [
        name
        for name in arguments.names
        if not fuzz(arguments.build, name, arguments.seconds, options)
    ]
    if failed:
        sys.exit(f"{', '.join(failed)}: see {arguments.build / 'findings'}")


if __name__ == "__main__":
    main()
