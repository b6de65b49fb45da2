"""The start-to-end head on LitBank: how much of the encoder to train, and how fast. 12 trials."""

from jobs.sweep import main

GRID: dict[str, list[float]] = {
    "frozen_layers": [3, 5, 7],
    "encoder_lr": [5e-5, 1e-4],
    "task_lr": [5e-4, 1e-3],
}

if __name__ == "__main__":
    main("fast-litbank", GRID)
