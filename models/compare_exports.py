"""Time several exports of one model, interleaved. Fails if they differ by more than 10%."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from export import export

LIMIT = 1.10
MINILM = [f"all-MiniLM-L6-v2{suffix}" for suffix in ("", "-optimum", "-dynamo", "-optimised")]
DISTILGPT2 = ["distilgpt2", "distilgpt2-dynamo"]
CASES = [
    (MINILM, "--length 16"),
    (MINILM, "--batch 8 --length 128"),
    (MINILM, "--tensors --batch 8 --length 128"),
    (DISTILGPT2, "--length 32 --new-tokens 32"),
    (DISTILGPT2, "--tensors --length 128"),
]


def median_ms(program: Path, name: str, options: list[str]) -> float:
    command = [str(program), "bench", str(export(name)), *options, "--json"]
    return json.loads(subprocess.check_output(command))["median_ms"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `bench`.")
    parser.add_argument("--build-dir", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", default="1", help="for each export in each round")
    arguments, others = parser.parse_known_args()
    program = arguments.build_dir / "bin/run-model"
    worst = 1.0
    print("| Export | Options | Median, ms | Over the fastest |\n|---|---|---|---|")
    for names, case in CASES:
        options = [*case.split(), "--seconds", arguments.seconds, *others]
        times: dict[str, list[float]] = {name: [] for name in names}
        for turn in range(arguments.rounds):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                times[name].append(median_ms(program, name, options))
        medians = {name: statistics.median(each) for name, each in times.items()}
        for name, median in medians.items():
            ratio = median / min(medians.values())
            worst = max(worst, ratio)
            print(f"| {name} | `{case}` | {median:.2f} | {ratio - 1:.1%} |", flush=True)
    if worst > LIMIT:
        sys.exit(f"An export is {worst - 1:.0%} slower than another of the same model")


if __name__ == "__main__":
    main()
