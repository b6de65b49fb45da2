"""Lu and Ng's search for GloVe on ACE: 720 trials."""

from jobs.presets.lstm import GRID
from jobs.sweep import main

if __name__ == "__main__":
    main("glove-ace", GRID)
