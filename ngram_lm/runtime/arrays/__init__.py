"""Flat arrays: indexing, grouping, sorting and logarithms."""
