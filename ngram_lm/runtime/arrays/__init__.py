"""Helpers for flat arrays: indexing, grouping, sorting and logarithms."""
