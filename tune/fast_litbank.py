"""The start-to-end head on LitBank: how much of the encoder to train, and how fast. 12 trials."""

from jobs.sweep import main

GRID: dict[str, list[float]] = {
    "frozen_layers": [0, 3, 6],
    "encoder_lr": [2e-5, 5e-5],
    "task_lr": [5e-4, 1.5e-3],
}

if __name__ == "__main__":
    main("fast-litbank", GRID)
