"""Times the papers' model with the split head against the plain one, at SpanBERT-base's size.

    python -m benchmarks.span_head [--words N] [--depth D] [--repeats R] [--no-encoder]

Each measurement has a process of its own, so that its peak memory is its own. Needs Linux.
"""

import argparse
import multiprocessing
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks.plain_head import plain_head
from benchmarks.random_model import random_document, random_resolver, whole_window
from benchmarks.timing import DEVICE, machine, time_and_memory
from datamodules.batching.coref import Window
from lightning_modules.span.coarse_to_fine import CoarseToFineHead
from lightning_modules.span.loss import coreference_loss, gold_chains, mention_loss
from lightning_modules.span.resolver import SpanResolver
from lightning_modules.span.scores import Scores
from lightning_modules.span.settings import SpanSettings

HEADS: dict[str, Callable[..., Scores]] = {"plain": plain_head, "split": CoarseToFineHead.__call__}


def one_pass(
    resolver: SpanResolver,
    head: str,
    window: Window,
    words: Tensor | None = None,
    half: torch.dtype | None = None,
) -> None:
    """Run a forward pass, and in training a backward one. `words` replace the encoder's output."""
    with torch.set_grad_enabled(resolver.training):
        with torch.autocast(resolver.device.type, half, enabled=half is not None):
            words = resolver.encoder(window.tokens) if words is None else words
            scores = HEADS[head](resolver.head, words, window)
            if not resolver.training:
                return
            chains = gold_chains(scores, window.mentions)
            loss = coreference_loss(scores, chains) + mention_loss(scores, chains)
        loss.backward()
    resolver.zero_grad()


def measure(name: str, training: bool, options: argparse.Namespace) -> tuple[float, int]:
    """The fastest pass's seconds, and the peak memory beyond that of the weights and inputs."""
    resolver = random_resolver(SpanSettings(coref_depth=options.depth)).train(training)
    window = whole_window(resolver, random_document(options.words))
    noise = torch.randn(options.words, resolver.encoder.size, device=DEVICE, requires_grad=True)
    work = partial(one_pass, resolver, name, window, noise if options.no_encoder else None)
    return time_and_memory(work, options.repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=960, help="the default fills 3 segments")
    parser.add_argument("--depth", type=int, default=2, help="coref_depth")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["inference", "training"])
    parser.add_argument("--no-encoder", action="store_true", help="time the heads alone")
    options = parser.parse_args()
    print(f"{options.words} words, depth {options.depth}, {machine()}")
    # A forked process need not import everything again, but cannot use CUDA.
    processes = multiprocessing.get_context("spawn" if DEVICE == "cuda" else "fork")
    for mode in [options.only] if options.only else ["inference", "training"]:
        with processes.Pool(1, maxtasksperchild=1) as pool:
            (plain, plain_bytes), (split, split_bytes) = (
                pool.apply(measure, (name, mode == "training", options)) for name in HEADS
            )
        print(
            f"{mode}: plain {plain:.2f} s, {plain_bytes / 1e6:.0f} MB;"
            f" split {split:.2f} s, {split_bytes / 1e6:.0f} MB;"
            f" {plain / split:.2f} times as fast"
            f" in 1/{plain_bytes / max(split_bytes, 1):.1f} of the memory",
            flush=True,
        )


if __name__ == "__main__":
    main()
