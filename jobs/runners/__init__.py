"""One training, evaluation or prediction."""
