"""Words, sentences, names and syntax."""
