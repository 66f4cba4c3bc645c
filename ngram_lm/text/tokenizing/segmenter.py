"""What a tokenizer must supply, and the two simplest ones."""

import numpy as np

from ngram_lm.runtime.kernels import I64
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.markers import detach_markers


class Segmenter:
    """Cuts text into tokens. `Tokenizer` adds the steps that all kinds share, such as lowercasing.

    Most need only `split`.
    """

    takes_raw_text = False  # If not, it gets text in NFC, with only ASCII spaces.
    needs_capitals = False  # If so, lowercasing comes after `split`, and not before.
    keeps_words = False  # Whether the tokens are simply what stands between the spaces.
    tokens_are_words = False  # Whether `score --words` gives each token a row of its own.
    uses_nltk = False
    vocabulary = b""  # If only certain tokens can result: each of them, followed by LF.

    def split(self, text: bytes) -> bytes:
        """Rewrite UTF-8 text so that ASCII spaces separate its tokens. Each LF and CR stays."""
        raise NotImplementedError

    def join(self, tokens: list[str]) -> str:
        """Tokens as text for people to read."""
        return " ".join(tokens)

    def written(self, token: str) -> str:
        """A token as it is shown, if a vocabulary has to spell it in another way."""
        return token

    def phrase(self, text: str) -> str:
        """Part of a sentence, changed so that it gives the tokens that it would have there."""
        return text

    def lengths(self, tokens: Spans) -> I64:
        """How much text each token stands for, without spaces. Any unit that adds up will do."""
        return np.subtract(tokens.ends, tokens.starts, dtype=np.int64)


class Whitespace(Segmenter):
    keeps_words = True

    def split(self, text: bytes) -> bytes:
        return detach_markers(text)


class Exact(Segmenter):
    keeps_words = takes_raw_text = True

    def split(self, text: bytes) -> bytes:
        return text
