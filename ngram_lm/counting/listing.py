"""The n-grams of one order as text, most frequent first."""

import numpy as np

from ngram_lm.arrays.indexing import take
from ngram_lm.arrays.largest import largest
from ngram_lm.counting.counter import CountLevel
from ngram_lm.kernels import I64, U8, U32, Out, kernel
from ngram_lm.text.spans import LF, PADDING, SPACE, copy_text
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.trie.level import spell


def most_frequent(level: CountLevel, k: int | None) -> tuple[U32, U32]:
    """The n-grams' indices, and their counts."""
    counts = level.counts[:]
    seen = int(np.count_nonzero(counts))
    ngrams = largest(counts, seen if k is None else min(k, seen)).astype(np.uint32)
    return ngrams, take(counts, ngrams)


def as_lines(levels: list[CountLevel], vocabulary: Vocabulary, ngrams: U32) -> bytes:
    """For n-grams of the last level."""
    words, bounds = spell(levels, ngrams).ravel(), vocabulary.bounds
    size = int(take(bounds[1:], words).sum() - take(bounds, words).sum())
    text = np.empty(size + len(PADDING), np.uint8)
    _write_lines(vocabulary.spelling, bounds, words, len(ngrams), text)
    return text[:size].tobytes()


@kernel
def _write_lines(spelling: U8, bounds: I64, words: U32, lines: int, text: Out[U8]) -> None:
    position = 0
    for line in range(lines):
        for word in words[line::lines]:
            position = copy_text(spelling, bounds[word], bounds[word + 1], text, position)
            text[position - 1] = SPACE
        text[position - 1] = LF
