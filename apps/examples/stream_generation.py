"""Prints a prompt's continuation as it is made. Ctrl-C stops it."""

import argparse
import contextlib

import ingot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a language model's folder or Hugging Face name")
parser.add_argument("prompt")
parser.add_argument("--max-tokens", type=int, default=64)
parser.add_argument("--temperature", type=float, help="0 is greedy")
arguments = parser.parse_args()

generator = ingot.Generator(arguments.model)
with contextlib.suppress(KeyboardInterrupt):
    for piece in generator.stream(
        arguments.prompt, max_tokens=arguments.max_tokens, temperature=arguments.temperature
    ):
        print(piece, end="", flush=True)
print()
