"""How a corpus becomes a model's batches."""
