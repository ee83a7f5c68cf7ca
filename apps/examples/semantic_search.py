"""Finds the lines of a file that are nearest in meaning to a query."""

import argparse
from pathlib import Path

import ingot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="an embedding model's folder or Hugging Face name")
parser.add_argument("corpus", type=Path, help="a text a line")
parser.add_argument("query")
parser.add_argument("--top-k", type=int, default=3)
arguments = parser.parse_args()

lines = arguments.corpus.read_text("utf-8-sig").splitlines()
embedder = ingot.Embedder(arguments.model, normalize=True)
cosines = embedder.encode(lines) @ embedder.encode(arguments.query)
for index in (-cosines).argsort()[: arguments.top_k]:
    print(f"{cosines[index]:.3f}\t{lines[index]}")
