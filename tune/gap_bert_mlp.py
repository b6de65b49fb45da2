"""The grid of Payan et al. for BERT + MLP: 2 trials."""

from jobs.sweep import main

if __name__ == "__main__":
    main("gap-bert-mlp", {"hidden_size": [64, 128]})
