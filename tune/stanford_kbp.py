"""Lu and Ng's search for the Stanford resolver on KBP: 225 trials."""

from jobs.presets.ranker import GRID
from jobs.sweep import main

if __name__ == "__main__":
    main("stanford-kbp", GRID)
