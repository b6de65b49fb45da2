"""One script a sweep."""
