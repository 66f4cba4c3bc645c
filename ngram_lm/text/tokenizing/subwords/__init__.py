"""Subword tokenizers, which the `sentencepiece` and `tokenizers` packages supply."""
