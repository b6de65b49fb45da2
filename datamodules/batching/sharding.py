"""Which examples each worker sees. Every worker takes the same number of steps, so none waits."""

import random
from itertools import cycle, islice
from math import ceil


def training_batches(
    size: int, batch_size: int, *, seed: int, epoch: int, rank: int, workers: int
) -> list[list[int]]:
    """Return one worker's shuffled batches. The epoch's first examples fill its last step."""
    order = random.Random(f"{seed}/{epoch}").sample(range(size), size)
    steps = ceil(size / (batch_size * workers))
    mine = list(islice(cycle(order), rank, steps * batch_size * workers, workers))
    return [mine[step * batch_size : (step + 1) * batch_size] for step in range(steps)]


def evaluation_batches(size: int, batch_size: int, *, rank: int, workers: int) -> list[list[int]]:
    """Return one worker's batches. Each example is in exactly one; spare batches are empty."""
    steps = ceil(size / (batch_size * workers))
    starts = ((step * workers + rank) * batch_size for step in range(steps))
    return [list(range(start, min(start + batch_size, size))) for start in starts]
