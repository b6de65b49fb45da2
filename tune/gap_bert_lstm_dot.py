"""The grid of Payan et al. for BERT + LSTM-Dot: 2 trials."""

from jobs.sweep import main

if __name__ == "__main__":
    main("gap-bert-lstm-dot", {"hidden_size": [128, 256]})
