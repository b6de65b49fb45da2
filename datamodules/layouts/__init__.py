"""How each corpus lays out its files, and which documents go in which split."""
