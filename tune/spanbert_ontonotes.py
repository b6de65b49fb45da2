"""Lu and Ng's search for SpanBERT on OntoNotes: 4,320 trials."""

from jobs.presets.span import GRID
from jobs.sweep import main

if __name__ == "__main__":
    main({"base": "spanbert-base-ontonotes", "large": "spanbert-large-ontonotes"}, GRID)
