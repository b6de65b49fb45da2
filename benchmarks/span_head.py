"""The papers' model with the split head against the plain one, at SpanBERT-base's size.

    python -m benchmarks.span_head [--words N] [--depth D] [--repeats R] [--no-encoder]

Each measurement has a process of its own, so that its peak memory is its own. Needs Linux.
"""

import argparse
import multiprocessing
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.plain_head import plain_head
from benchmarks.random_model import random_document, random_resolver, whole_window
from benchmarks.timing import DEVICE, fastest, machine
from lightning_modules.span.head import Scores, SpanHead
from lightning_modules.span.loss import coreference_loss, gold_chains, mention_loss
from lightning_modules.span.settings import SpanSettings

HEADS: dict[str, Callable[..., Scores]] = {"plain": plain_head, "split": SpanHead.__call__}


def take_peak() -> int:
    """The most bytes in use since the last call."""
    if DEVICE == "cuda":
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    Path("/proc/self/clear_refs").write_text("5")  # Linux restarts its high-water mark
    return int(kilobytes) * 1024


def measure(name: str, training: bool, options: argparse.Namespace) -> tuple[float, int]:
    """The fastest pass's seconds, and the peak memory beyond that of the weights and inputs."""
    resolver = random_resolver(SpanSettings(coref_depth=options.depth)).train(training)
    window = whole_window(resolver, random_document(options.words))
    noise = torch.randn(options.words, resolver.encoder.size, device=DEVICE, requires_grad=True)

    @torch.set_grad_enabled(training)
    def one_pass() -> None:
        resolver.zero_grad()
        words = noise if options.no_encoder else resolver.encoder(window.tokens)
        scores = HEADS[name](resolver.head, words, window.layout)
        if training:
            chains = gold_chains(scores, window.mentions)
            (coreference_loss(scores, chains) + mention_loss(scores, chains)).backward()

    take_peak()  # initialising the weights has a peak of its own
    before = take_peak()
    return fastest(one_pass, options.repeats), take_peak() - before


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
