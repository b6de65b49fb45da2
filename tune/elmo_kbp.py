"""Lu and Ng's search for ELMo on KBP: 720 trials."""

from jobs.presets.lstm import GRID
from jobs.sweep import main

if __name__ == "__main__":
    main("elmo-kbp", GRID)
