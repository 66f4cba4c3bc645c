"""Tokenised UTF-8 text as compiled loops see it: spans, word ids and vocabularies."""
