"""Encoders, which turn words into one vector a word."""
