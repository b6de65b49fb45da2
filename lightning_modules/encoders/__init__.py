"""Words in, one vector a word out."""
