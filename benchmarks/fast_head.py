"""What the start-to-end head, decoding included, adds to the time of the encoder under it.

python -m benchmarks.fast_head [--words N] [--repeats R]
"""

import argparse
from typing import Any

import torch

from benchmarks.random_model import random_document, random_resolver, whole_window
from benchmarks.timing import fastest, machine
from jobs.presets import find_preset
from lightning_modules.span.decoding import decode

SHAPES = {"base": (12, 768), "fast-litbank": (9, 768), "MiniLM-L6": (6, 384)}


@torch.inference_mode()
def measure(layers: int, width: int, options: argparse.Namespace) -> tuple[float, float]:
    """The encoder's seconds and the head's."""
    settings: Any = find_preset("fast-litbank").updated({"frozen_layers": 0}).settings
    resolver = random_resolver(settings, layers, width).eval()
    window = whole_window(resolver, random_document(options.words))
    passes = []
    encoder = fastest(lambda: passes.append(resolver.encoder(window.tokens)), options.repeats)
    return encoder, fastest(
        lambda: decode(resolver.head(passes[0], window), singletons=True, by_chain=True),
        options.repeats,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"{options.words} words, {machine()}")
    for name, shape in SHAPES.items():
        encoder, head = measure(*shape, options)
        print(
            f"{name}: encoder {encoder:.3f} s, head {head:.3f} s, which adds {head / encoder:.1%}"
        )


if __name__ == "__main__":
    main()
