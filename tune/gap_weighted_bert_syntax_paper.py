"""The paper's final model: 4 trials. It gives no ranges, so these are our own."""

from jobs.sweep import main

if __name__ == "__main__":
    main("gap-weighted-bert-syntax-paper", {"hidden_size": [128, 256], "task_lr": [0.0003, 0.001]})
