"""Weighted BERT: 12 trials. The paper gives no ranges, so these are our own."""

from jobs.sweep import main

if __name__ == "__main__":
    main(
        "gap-weighted-bert",
        {"hidden_size": [32, 128, 256], "task_lr": [0.0003, 0.001], "layer_lr": [0.05, 0.2]},
    )
