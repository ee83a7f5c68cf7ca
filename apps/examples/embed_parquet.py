"""Embeds a column of Parquet files into new ones, on a local Ray or on a cluster."""

import argparse
import os

import ray
from ingot.ray import Embed, local_ray

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a Hugging Face name, or a folder that every machine has")
parser.add_argument("source", help="a Parquet file or folder")
parser.add_argument("target", help="a folder that does not exist yet")
parser.add_argument("--column", default="text")
parser.add_argument("--address", help="of a cluster, such as auto or HOST:6379")
parser.add_argument("--actors", type=int, help="by default, as many as there is room for")
parser.add_argument("--cpus", type=int, default=1, help="for each actor")
parser.add_argument("--precision", choices=["exact", "high", "fast"], default="high")
arguments = parser.parse_args()

actors = arguments.actors
if not arguments.address:
    actors = actors or max(1, len(os.sched_getaffinity(0)) // arguments.cpus)
with ray.init(arguments.address) if arguments.address else local_ray(actors * arguments.cpus):
    # A block goes to one actor, and a file may be read as one block.
    texts = ray.data.read_parquet(arguments.source).repartition(target_num_rows_per_block=1024)
    Embed.apply(
        texts,
        arguments.model,
        actors=actors,
        cpus=arguments.cpus,
        column=arguments.column,
        precision=arguments.precision,
    ).write_parquet(arguments.target, min_rows_per_file=100_000, mode="error")
