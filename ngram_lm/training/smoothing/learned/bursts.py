"""Bursts: five occurrences in one document say less than one in each of five documents."""

import numpy as np

from ngram_lm.runtime.kernels import AHEAD, U32, Bools, Out, kernel
from ngram_lm.runtime.kernels.instructions import prefetch
from ngram_lm.storage.trie.level import ABSENT
from ngram_lm.storage.trie.search import Index
from ngram_lm.training.counting.statistics import Statistics

GAP = 3000  # An n-gram's occurrences are one burst until more tokens than this pass without it.


def count_bursts(statistics: Statistics) -> list[U32]:
    """For each order and n-gram, how many bursts it occurs in.

    That is its count less its repeats. An n-gram can be repeated only where both of its shorter
    parts are, so ever fewer positions have to be looked up.
    """
    tokens = statistics.corpus.tokens[:]
    ngrams, ends, bursts = tokens, np.arange(len(tokens), dtype=np.uint32), []
    for order, level in enumerate(statistics.levels[: statistics.order], 1):
        if order > 1:
            ngrams = Index(level).find(ngrams, tokens.take(ends))
        bursts.append(level.counts[:].copy())
        is_near, latest = np.zeros(len(ends), np.bool_), np.zeros(len(level), np.uint32)
        _subtract_repeats(ngrams, ends, latest, bursts[-1], is_near)
        extends = is_near[:-1] & is_near[1:] & (np.diff(ends) == 1)
        ngrams, ends = ngrams[:-1].compress(extends), ends[1:].compress(extends)
    return bursts


@kernel
def _subtract_repeats(
    ngrams: U32, ends: U32, latest: Out[U32], counts: Out[U32], is_near: Out[Bools]
) -> None:
    """Also marks the occurrences that have another within the gap. `latest` counts from 1."""
    for i, ngram in enumerate(ngrams):
        prefetch(latest, ngrams[min(i + AHEAD, len(ngrams) - 1)])
        if ngram == ABSENT or not counts[ngram]:  # An absent word is listed, with a count of 0.
            continue
        previous, latest[ngram] = np.int64(latest[ngram]) - 1, i + 1
        if previous >= 0 and ends[i] - ends[previous] <= GAP:
            counts[ngram] -= 1
            is_near[previous] = is_near[i] = True
