"""The variants of `classify`, a file for each paper."""
