"""The back-off rule, written once for every storage of n-grams."""
