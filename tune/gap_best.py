"""The attention probe's regularisation: 6 trials."""

from jobs.sweep import main

if __name__ == "__main__":
    main("gap-best", {"penalty": [0.1, 0.2, 0.4], "vector_scale": [0.7, 1.0]})
