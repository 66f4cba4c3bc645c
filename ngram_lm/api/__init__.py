"""The calls and classes that `ngram_lm` exports."""
