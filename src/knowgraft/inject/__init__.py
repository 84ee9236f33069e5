"""Teach facts: link text, change the training data, or add entity vectors."""
