"""Finds a context's follower by its word, with one cache line and hardly a branch.

The index has two slots for each n-gram, in lines of sixteen. The followers [a, b) of a context are
hashed to the lines that cover the slots [2a, 2b), and a slot holds a hash, the tag, plus the
follower's rank. That gives a guess, which is confirmed on the n-gram's word. About one line in a
hundred is full and may have lost some followers; there, a binary search settles a wrong guess.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngram_lm.runtime.columns import aligned_zeros, dense, spans
from ngram_lm.runtime.kernels import (
    U8,
    U32,
    Out,
    between,
    kernel,
    prefetch,
    routine,
    trailing_zeros,
)
from ngram_lm.runtime.workspace import Workspace
from ngram_lm.trie.level import ABSENT, Level, group

LINE = 16

_MULTIPLIER = np.uint64(0xD6E8FEB89E3779B1)
_LAST_SLOT = np.uint64(1 << LINE - 1)
_TILE = 256


class Index:
    """Of a level in memory."""

    def __init__(self, level: Level, workspace: Workspace | None = None) -> None:
        self.starts, self.words = dense(level.starts), dense(level.words)
        self.slots = aligned_zeros(LINE * -(-2 * len(level) // LINE))
        workspace = workspace or Workspace()

        def fill(span: slice) -> None:
            self.slots[span] = slots_in(level, span)

        workspace.run(fill, spans(len(self.slots), LINE * workspace.block))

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


def slots_in(level: Level, span: slice) -> U32:
    """Some whole lines of a level's index."""
    ngrams = slice(span.start // 2, min(span.stop // 2, len(level)))
    starts = level.starts_in(level.contexts_of(ngrams))
    first, last = int(starts[0]), int(starts[-1])
    first_line, lines = 2 * first // LINE, -(-2 * last // LINE) - 2 * first // LINE
    slots, used = np.zeros(LINE * lines, np.uint32), np.zeros(lines, np.uint8)
    _fill(starts, dense(level.words, slice(first, last)), first_line, used, slots)
    return slots[span.start - LINE * first_line : span.stop - LINE * first_line]


@routine
def hashed(first: Any, size: Any, word: Any) -> tuple[Any, Any]:
    """The line and the tag of a word among `size` followers from `first` on. No tag is 0."""
    first, size = np.uint64(first), np.uint64(size)
    mixed = (first << np.uint64(32) | np.uint64(word)) * _MULTIPLIER
    home = first + (np.uint64(np.uint32(mixed)) * size >> np.uint64(32))
    return home // np.uint64(LINE // 2), (mixed >> np.uint64(33)) + np.uint64(1)


@kernel
def _fill(starts: U32, words: U32, first_line: int, used: Out[U8], slots: Out[U32]) -> None:
    for context in range(len(starts) - 1):
        first, size = starts[context], starts[context + 1] - starts[context]
        for i in group(starts, context):
            line, tag = hashed(first, size, words[i])
            line -= np.uint64(first_line)
            slots[np.uint64(LINE) * line + used[line]] = tag + (starts[0] + i - first)
            used[line] = min(used[line] + 1, LINE - 1)


@routine
def guess(slots: U32, start: Any, tag: Any, size: Any) -> tuple[bool, Any]:
    """From the line at `start`: whether the word may be a follower, and its likely rank.

    Without a match the last slot is read, which is empty unless the line is full.
    """
    last = np.uint32(size - 1)
    matches = between(slots, start, tag, last)
    entry = slots[np.uint64(start) + np.uint64(trailing_zeros(matches | _LAST_SLOT))]
    return entry != 0, min(np.uint32(entry - tag), last)


@routine
def search(listed: U32, start: Any, stride: int, size: Any, word: Any) -> Any:
    """A word's rank among `size` sorted ones, `listed[start::stride]`, or -1."""
    low, high = np.int64(0), np.int64(size)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if listed[start + stride * middle] <= word else (low, middle)
    return low if listed[start + stride * low] == word else -1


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
            prefetch(slots, LINE * np.int64(hashed(first, size, words[i])[0]))
        for i in queries:
            first, size = _followers(starts, contexts[i])
            ngrams[i] = ABSENT
            if size:
                line, tag = hashed(first, size, words[i])
                is_likely, rank = guess(slots, LINE * np.int64(line), tag, size)
                ngrams[i] = first + rank if is_likely else ABSENT
                prefetch(listed, (first + rank) * is_likely)
        for i in queries:
            if ngrams[i] != ABSENT and listed[ngrams[i]] != words[i]:
                first, size = _followers(starts, contexts[i])
                place = search(listed, first, 1, size, words[i])
                ngrams[i] = first + place if place >= 0 else ABSENT
