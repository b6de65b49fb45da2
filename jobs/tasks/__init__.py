"""What differs between resolving chains and classifying GAP's pronouns, outside the models."""
