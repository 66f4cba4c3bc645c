"""New tables from old: merging a mixture, pruning, and adding words or taking them out."""
