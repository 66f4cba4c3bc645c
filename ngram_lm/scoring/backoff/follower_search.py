"""Finds a context's followers in a storage that cannot list them, as KenLM's files cannot.

Such a storage lists every suffix. So only the followers of h' can follow h, and only they are
tried. Every word must be tried after a context of one word, so the results are remembered.
"""

from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F32, I64, U32, Binding, Out, kernel
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.scoring.backoff.searches import ENTRY, ENTRY_CELLS, append, narrow_all, read_entry
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.lookups import Lookups

_TILE = 128  # Words at a time.
_LIST_CELLS = ENTRY_CELLS * _TILE
_MOST_REMEMBERED = 1 << 23  # Followers, of 16 bytes each.
_FEW = 32  # Fewer words than this are quickly tried again.


class Found(NamedTuple):
    words: U32  # By rising id.
    nodes: I64  # Of the n-grams.
    log10_probs: F32

    @classmethod
    def empty(cls, size: int) -> "Found":
        return cls(np.empty(size, np.uint32), np.empty(size, np.int64), np.empty(size, np.float32))


class FollowerSearch:
    """Threads may share it."""

    def __init__(self, storage: NgramStorage) -> None:
        self._keep_listed = Binding(_keep_listed, storage.lookups)
        self._unigrams = Found.empty(len(storage.vocabulary))
        _list_unigrams(storage.lookups, *self._unigrams)
        self._remembered: dict[tuple[int, ...], Found] = {}
        self._size = 0

    def __call__(self, context: tuple[int, ...]) -> Found:
        """The context is the beginning of a state: the node of its last word, and so on."""
        if not context:
            return self._unigrams
        if (found := self._remembered.get(context)) is not None:
            return found
        words, suffixes, _ = self(context[:-1])
        room = Found.empty(len(words))
        count = self._keep_listed.call(len(context) + 1, context[-1], words, suffixes, *room)
        found = Found._make(column[:count].copy() for column in room)
        if len(words) >= _FEW:
            if self._size > _MOST_REMEMBERED:
                self._remembered, self._size = {}, 0
            self._remembered[context] = found
            self._size += count + _FEW  # The arrays themselves take about that much.
        return found


@kernel
def _list_unigrams(
    lookups: Lookups, words: Out[U32], nodes: Out[I64], log10_probs: Out[F32]
) -> None:
    for word in range(len(words)):
        words[word], nodes[word] = word, lookups.unigram(word)
        log10_probs[word] = lookups.unigram_log10_prob(nodes[word])


@kernel
def _keep_listed(
    lookups: Lookups,
    /,
    order: int,
    context_node: int,
    words: U32,
    suffixes: I64,
    kept: Out[U32],
    nodes: Out[I64],
    log10_probs: Out[F32],
) -> int:
    """Keeps the words w for which hw is listed, and returns how many. `suffixes` has each h'w."""
    below, level = lookups.of_order(order - 1), lookups.of_order(order)
    if not (context_node and below.has_followers(context_node)):
        return 0
    _, context = below.as_context(context_node)
    searches, count = on_stack(_LIST_CELLS), 0
    for start in range(0, len(words), _TILE):
        end = np.uint64(0)
        for i in range(np.uint64(start), np.uint64(min(start + _TILE, len(words)))):
            end = append(searches, end, i, level.locate(context, suffixes[i], words[i], True))
        end, at = narrow_all(level, searches, end), np.uint64(0)
        while at < end:
            own, query = read_entry(searches, at)
            node, log10_prob = level.find(query, words[own], 0.0)
            at += ENTRY
            if node:
                kept[count], nodes[count], log10_probs[count] = words[own], node, log10_prob
                count += 1
    return count
