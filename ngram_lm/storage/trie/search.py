"""Finds many n-grams at once in a level that is in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import choose, prefetch
from ngram_lm.runtime.tasks.columns import aligned_zeros, dense, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.index import LINE, IndexPlan, guess, hashed, search
from ngram_lm.storage.trie.level import ABSENT, Level

_TILE = 256


class Index:
    def __init__(self, level: Level, workspace: Workspace | None = None) -> None:
        workspace = workspace.at_home() if workspace else Workspace()
        self.starts, self.words = dense(level.starts), dense(level.words)
        plan = IndexPlan.of(Level(self.starts, self.words), 0, workspace)
        self.slots = aligned_zeros(len(plan))

        def fill(span: slice) -> None:
            self.slots[span] = plan[span]

        workspace.run(fill, spans(len(plan), LINE * workspace.block))

    def find(self, contexts: U32, words: U32) -> U32:
        """The n-gram for each pair, or ABSENT, as it is for a context that is ABSENT."""
        contexts, words = np.ascontiguousarray(contexts), np.ascontiguousarray(words)
        ngrams = np.empty(len(words), np.uint32)
        _find(self.starts, self.words, self.slots, contexts, words, ngrams)
        return ngrams


def locate(indexes: Sequence[Index], places: U32) -> U32:
    """The reverse of `level.spell`, with the indexes from order 2 up. Unigram i is word i."""
    ngrams = places[0] if len(places) else np.zeros(places.shape[1], np.uint32)
    for index, words in zip(indexes, places[1:]):
        ngrams = index.find(ngrams, words)
    return ngrams


@routine
def _followers(starts: U32, context: Any) -> tuple[Any, Any]:
    if context == ABSENT:
        return 0, 0
    first = np.int64(starts[context])
    return first, starts[np.uint64(context + 1)] - first


@kernel
def _find(
    starts: U32, listed: U32, slots: U32, contexts: U32, words: U32, ngrams: Out[U32]
) -> None:
    """Each pass over a tile prefetches for the next, so that the cache misses overlap."""
    for tile in range(0, len(words), _TILE):
        queries = range(np.uint64(tile), np.uint64(min(tile + _TILE, len(words))))
        for i in queries:
            prefetch(starts, contexts[i])
        for i in queries:
            first, size = _followers(starts, contexts[i])
            prefetch(slots, LINE * hashed(slots, 0, first, words[i])[0])
        for i in queries:
            first, size = _followers(starts, contexts[i])
            ngrams[i] = ABSENT
            if size:
                line, tag = hashed(slots, 0, first, words[i])
                is_likely, rank = guess(slots, LINE * line, tag, size)
                ngrams[i] = choose(is_likely, first + rank, ABSENT)
                prefetch(listed, choose(is_likely, first + rank, 0))
        for i in queries:
            if ngrams[i] != ABSENT and listed[ngrams[i]] != words[i]:
                first, size = _followers(starts, contexts[i])
                place = search(listed, first, 1, size, words[i])
                ngrams[i] = first + place if place >= 0 else ABSENT
