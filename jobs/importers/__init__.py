"""Converts other tools' weights to saved models. A tensor that has no place here is refused."""
