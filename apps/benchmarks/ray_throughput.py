"""Time one-core Ray actors beside one process with as many threads, and compare their vectors."""

import argparse
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from built_package import import_ingot
from report import as_markdown
from texts import sentences

ROOT = Path(__file__).resolve().parents[2]
ROWS_IN_A_BLOCK = 256  # so that no actor is idle for long at the end


def on_ray(stages: Any, model: Path, texts: list[str], actors: int) -> tuple[Any, float, float]:
    """The vectors, the seconds of the whole job, and the seconds from its first batch on."""
    import ray

    class Timed(stages.Embed):
        def results(self, batch: list[str]) -> Any:
            return {"began": pa.array([time.monotonic()] * len(batch))} | super().results(batch)

    table = pa.table({"row": range(len(texts)), "text": texts})
    blocks = [table.slice(at, ROWS_IN_A_BLOCK) for at in range(0, len(texts), ROWS_IN_A_BLOCK)]
    with stages.local_ray(actors):
        dataset = ray.data.from_arrow([block.combine_chunks() for block in blocks])
        start = time.monotonic()
        done = Timed.apply(dataset, model, actors=actors, rows=ROWS_IN_A_BLOCK).materialize()
        end = time.monotonic()
        found = pa.concat_tables(ray.get(done.to_arrow_refs())).sort_by("row")
        vectors = np.stack(found["embedding"].to_numpy())
        return vectors, end - start, end - found["began"].to_numpy().min()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=ROOT / "models/exported/all-MiniLM-L6-v2")
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build")
    parser.add_argument("--text-dir", type=Path, help="holds sentences.txt, a text a line")
    parser.add_argument("--count", type=int, default=14336, help="texts")
    parser.add_argument("--actors", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    texts = sentences(arguments.text_dir, arguments.count)

    embedder = import_ingot(arguments.build_dir).Embedder(arguments.model, threads=arguments.actors)
    embedder.encode(texts[:ROWS_IN_A_BLOCK])
    start = time.monotonic()
    expected = embedder.encode(texts)
    alone = time.monotonic() - start
    stages = import_ingot(arguments.build_dir, "ingot.ray")
    vectors, whole, working = on_ray(stages, arguments.model, texts, arguments.actors)

    times = {"One process": alone, "Ray, from its first batch": working, "Ray, whole job": whole}
    table = [["", "Seconds", "Texts/s", "Of one process"]]
    for name, each in times.items():
        table.append([name, f"{each:.1f}", f"{len(texts) / each:.0f}", f"{alone / each:.0%}"])
    print(as_markdown(table))
    print(f"The largest difference between their vectors is {np.abs(vectors - expected).max():g}.")


if __name__ == "__main__":
    main()
