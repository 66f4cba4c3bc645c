"""Finds records that say one word over and over.

A model of characters or pieces predicts the inside of a word well, so it finds them likelier than
prose. A model of words does too, if the word is a common one.
"""

import numpy as np

from ngram_lm.runtime.kernels import U64, Bools, Out, kernel
from ngram_lm.text.spans import LF, Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_LEAST_REPEATS, _LEAST_SHARE = 10, 0.8
_LONGEST_WORD = 16  # In characters or pieces.


def repeats_a_word(spans: Spans, rows: int, tokenizer: Tokenizer) -> Bools:
    """For each row."""
    longest = _LONGEST_WORD if tokenizer.file or tokenizer.segmenter.tokens_are_words else 1
    found = np.zeros(rows, np.bool_)
    _find_runs(spans.keys, longest, found)
    return found


@kernel
def _find_runs(keys: U64, longest: int, found: Out[Bools]) -> None:
    """A run that fills most of a row covers its middle, so prose is dismissed in a few steps."""
    start = 0
    for row in range(len(found)):
        end = start + 1
        while keys[np.uint64(end - 1)] != LF:  # A short token is its own key.
            end += 1
        for period in range(1, min(longest, (end - start) // _LEAST_REPEATS) + 1):
            first = last = (start + end) // 2
            while first > start and keys[first - 1] == keys[first - 1 + period]:
                first -= 1
            while last + period < end and keys[last] == keys[last + period]:
                last += 1
            least = max(_LEAST_REPEATS * period, _LEAST_SHARE * (end - start))
            found[row] |= last + period - first >= least
        start = end
