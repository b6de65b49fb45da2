"""The split span head against the plain one, at SpanBERT-base's size, without the encoder.

    python -m benchmarks.span_head [--words N] [--depth D] [--repeats R]

Each measurement has a process of its own, so that its peak memory is its own. Needs Linux.
"""

import argparse
import multiprocessing
import random
import time
from pathlib import Path

import torch

from benchmarks.plain_head import plain_head
from datamodules.coref import Layout
from lightning_modules.span.head import SpanHead
from lightning_modules.span.loss import coreference_loss, gold_chains, mention_loss
from lightning_modules.span.settings import SpanSettings

WORD_SIZE = 768
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HEADS = {"plain": plain_head, "split": SpanHead.__call__}


def document(words: int) -> tuple[torch.Tensor, Layout, torch.Tensor]:
    """Random vectors, in sentences of about LitBank's lengths (mean 25), with its mention rate."""
    draw = random.Random(0)
    room: list[int] = []
    while len(room) < words:
        room += range(min(1 + int(draw.gammavariate(1.5, 16)), words - len(room)), 0, -1)
    positions = torch.arange(words)
    speakers = positions // 100 % 2
    layout = Layout(torch.tensor(room), positions // 384, speakers, positions, torch.tensor(0))
    mentions = [(word, word, draw.randint(1, 30)) for word in range(0, words, 7)]
    return torch.randn(words, WORD_SIZE), layout, torch.tensor(mentions)


def take_peak() -> int:
    """The most bytes in use since the last call."""
    if DEVICE == "cuda":
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    Path("/proc/self/clear_refs").write_text("5")  # Linux restarts its high-water mark
    return int(kilobytes) * 1024


def clock() -> float:
    """On one thread, processor time, which other work on the machine does not stretch."""
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    alone = DEVICE == "cpu" and torch.get_num_threads() == 1
    return time.process_time() if alone else time.perf_counter()


def measure(name: str, training: bool, options: argparse.Namespace) -> tuple[float, int]:
    """The fastest pass's seconds, and the peak memory beyond that of the weights and inputs."""
    torch.manual_seed(0)
    torch.set_default_device(DEVICE)
    head = SpanHead(WORD_SIZE, 0, SpanSettings(coref_depth=options.depth)).train(training)
    words, layout, mentions = document(options.words)
    take_peak()  # initialising the weights has a peak of its own
    before, times = take_peak(), []
    for _ in range(options.repeats):
        head.zero_grad()
        started = clock()
        with torch.set_grad_enabled(training):
            scores = HEADS[name](head, words.requires_grad_(training), layout)
            if training:
                chains = gold_chains(scores, mentions)
                (coreference_loss(scores, chains) + mention_loss(scores, chains)).backward()
        times.append(clock() - started)
    return min(times), take_peak() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=1152)
    parser.add_argument("--depth", type=int, default=2, help="coref_depth")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["inference", "training"])
    options = parser.parse_args()
    print(
        f"{options.words} words, depth {options.depth}, {DEVICE}, {torch.get_num_threads()} threads"
    )
    for mode in [options.only] if options.only else ["inference", "training"]:
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            (plain, plain_bytes), (split, split_bytes) = (
                pool.apply(measure, (name, mode == "training", options)) for name in HEADS
            )
        print(
            f"{mode}: plain {plain:.2f} s, {plain_bytes / 1e6:.0f} MB;"
            f" split {split:.2f} s, {split_bytes / 1e6:.0f} MB;"
            f" {plain / split:.2f} times as fast"
            f" in 1/{plain_bytes / max(split_bytes, 1):.1f} of the memory"
        )


if __name__ == "__main__":
    main()
