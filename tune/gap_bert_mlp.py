"""The grid of Payan et al. for BERT + MLP: 2 trials."""

from jobs.sweep import main

GRID = {"hidden_size": [64, 128]}

if __name__ == "__main__":
    main("gap-bert-mlp", GRID)
