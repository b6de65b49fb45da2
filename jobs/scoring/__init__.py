"""Scores of predictions against a key, and their tables."""
