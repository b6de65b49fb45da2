"""BERT + GBDT: 6 trials. The paper gives no ranges, so these are our own."""

from jobs.sweep import main

if __name__ == "__main__":
    main("gap-bert-gbdt", {"task_lr": [0.05, 0.1], "feature_fraction": [0.1, 0.2, 0.5]})
