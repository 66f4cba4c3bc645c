"""Perplexity and how sure it is, comparisons, explanations and their reports."""
