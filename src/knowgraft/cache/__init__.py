"""What is kept on disk between runs: vectors, converted models and long jobs' results, but no user's text."""

from knowgraft.cache.arrays import Arrays, checksum, key_of, read_arrays, remembered, remembered_json, write_arrays
from knowgraft.cache.folder import cache_folder, size_limit, trim
from knowgraft.cache.vectors import Entry, VectorCache

__all__ = [
    "Arrays",
    "Entry",
    "VectorCache",
    "cache_folder",
    "checksum",
    "key_of",
    "read_arrays",
    "remembered",
    "remembered_json",
    "size_limit",
    "trim",
    "write_arrays",
]
