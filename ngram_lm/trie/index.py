"""Finds a context's follower by its word, in constant time.

A context whose followers are the n-grams [a, b) owns the slots [2a, 2b). They are a hash table from
a word to its rank among the followers (plus one), with the word's low bits above that as a tag.
A hit is confirmed on the n-gram's word, so it is exact.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngram_lm.runtime.columns import dense
from ngram_lm.runtime.kernels import U32, Out, bit_length, kernel, prefetch, routine
from ngram_lm.trie.level import ABSENT, Level, owners

_LOW_HALF = 2**32 - 1
_TILE = 256


class Index:
    """For some consecutive contexts, by default all of a level's. Indices count from the first."""

    def __init__(self, level: Level, contexts: slice | None = None) -> None:
        starts = dense(level.starts) if contexts is None else level.starts_in(contexts)
        self.first = int(starts[0])
        self.starts = starts - starts[0] if self.first else starts
        self.words = dense(level.words, slice(self.first, int(starts[-1])))
        self.slots = np.zeros(2 * len(self.words), np.uint32)
        _fill(self.starts, owners(self.starts), self.words, self.slots)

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
def home_slot(word: Any, size: Any) -> Any:
    """Where the search for a word starts, among the slots of a context with `size` followers."""
    return (np.int64(word) * 0x9E3779B1 & _LOW_HALF) * np.int64(size) >> 31


@routine
def _next_slot(slot: Any, size: Any) -> Any:
    return slot + 1 if slot + 1 < 2 * size else 0


@routine
def _tag(word: Any, size: Any) -> Any:
    return np.int64(word) << bit_length(size) & _LOW_HALF


@kernel
def _fill(starts: U32, contexts: U32, words: U32, slots: Out[U32]) -> None:
    for i in range(len(words)):
        first = np.int64(starts[contexts[i]])
        size = starts[contexts[i] + 1] - first
        slot = home_slot(words[i], size)
        while slots[np.uint64(2 * first + slot)]:
            slot = _next_slot(slot, size)
        slots[np.uint64(2 * first + slot)] = _tag(words[i], size) | (i - first + 1)


@routine
def next_match(slots: U32, start: Any, size: Any, word: Any, slot: Any) -> tuple[int, int]:
    """From `slot` on, the first slot with the word's tag, and its rank; or else a rank of -1."""
    tag = _tag(word, size)
    while size:
        entry = np.int64(slots[np.uint64(start + slot)])
        if np.uint64((entry ^ tag) - 1) < np.uint64(size):
            return slot, (entry ^ tag) - 1
        if not entry:
            break
        slot = _next_slot(slot, size)
    return slot, -1


@routine
def find_rank(
    slots: U32, start: Any, size: Any, word: Any, listed: U32, first: Any, stride: int
) -> int:
    """A follower's rank, or -1. The followers' words are `listed[first::stride]`."""
    slot = home_slot(word, size)
    while True:
        slot, rank = next_match(slots, start, size, word, slot)
        if rank < 0 or listed[np.uint64(first + stride * rank)] == word:
            return rank
        slot = _next_slot(slot, size)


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
            prefetch(slots, 2 * first + home_slot(words[i], size))
        for i in queries:
            first, size = _followers(starts, contexts[i])
            _, rank = next_match(slots, 2 * first, size, words[i], home_slot(words[i], size))
            ngrams[i] = first + rank if rank >= 0 else ABSENT
            prefetch(listed, first + rank)
        for i in queries:
            if ngrams[i] != ABSENT and listed[ngrams[i]] != words[i]:
                first, size = _followers(starts, contexts[i])
                rank = find_rank(slots, 2 * first, size, words[i], listed, first, 1)
                ngrams[i] = first + rank if rank >= 0 else ABSENT
