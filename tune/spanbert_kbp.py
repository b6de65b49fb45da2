"""Lu and Ng's search for SpanBERT on KBP: 4,320 trials."""

from jobs.presets.span import GRID
from jobs.sweep import main

if __name__ == "__main__":
    main({"base": "spanbert-base-kbp", "large": "spanbert-large-kbp"}, GRID)
