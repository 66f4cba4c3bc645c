"""Filters text by perplexity, or by the difference in cross-entropy (Moore and Lewis 2010)."""
