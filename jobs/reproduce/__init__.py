"""The published tables that `corefgrid reproduce` can run."""
