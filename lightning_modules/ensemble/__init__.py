"""Models that average the probabilities of several trained ones."""
