"""Text on its way in and out: files, tokens, word ids and vocabularies."""
