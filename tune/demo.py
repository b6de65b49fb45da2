"""Four short trials of MiniLM on the sample corpus: a real sweep in a few minutes."""

from jobs.sweep import main

GRID = {
    "encoder_lr": [3e-5, 1e-4],
    "task_lr": [3e-4, 1e-3],
}

if __name__ == "__main__":
    main("small-sample", GRID)
