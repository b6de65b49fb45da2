"""Times the BiLSTM against the plain one, at Lee et al.'s size, on one training window."""

import random
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks.plain_bilstm import plain_bilstm
from lightning_modules.encoders.bilstm import HighwayBiLstm

INPUT_SIZE, SENTENCES, REPEATS = 450, 50, 3


def seconds(forward: Callable[[], Tensor], *, training: bool) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        with torch.set_grad_enabled(training):
            outputs = forward()
        if training:
            outputs.square().sum().backward()
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    draw = random.Random(0)
    lengths = [round(draw.lognormvariate(3, 0.7)) + 1 for _ in range(SENTENCES)]  # as in novels
    lstm = HighwayBiLstm(INPUT_SIZE, size=200, layers=3, dropout=0)
    words = torch.randn(sum(lengths), INPUT_SIZE, requires_grad=True)
    print(f"{len(words):,} words in {SENTENCES} sentences, the longest of {max(lengths)}")
    for name, training in {"inference": False, "training": True}.items():
        plain = seconds(partial(plain_bilstm, lstm, words, lengths), training=training)
        packed = seconds(partial(lstm, words, lengths), training=training)
        print(f"{name}: plain {plain:.2f} s, packed {packed:.2f} s, ratio {plain / packed:.1f}")


if __name__ == "__main__":
    main()
