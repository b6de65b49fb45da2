"""The grid of Payan et al. for LSTM-Dot: 4 trials."""

from jobs.sweep import main

if __name__ == "__main__":
    main("gap-lstm-dot", {"embedding_size": [128, 256], "hidden_size": [128, 256]})
