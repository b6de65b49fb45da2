"""Reading, writing, caching and downloading files."""
