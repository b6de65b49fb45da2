"""BERT + LSTM-Dot + syntax, on the grid that Payan et al. give without syntax: 2 trials."""

from jobs.sweep import main

if __name__ == "__main__":
    main("gap-bert-lstm-dot-syntax", {"hidden_size": [128, 256]})
