"""New tables from old: mixing, pruning, and the normalisation that both need."""
