"""The compiled loops that score: batches, single sentences and single words."""
