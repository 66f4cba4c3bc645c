"""One order of the trie: its n-grams, sorted by context and then by last word."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.columns import Column, dense, item, spans
from ngram_lm.runtime.indexing import take
from ngram_lm.runtime.kernels import AHEAD, U32, Out, kernel, prefetch
from ngram_lm.runtime.workspace import Workspace

ABSENT = 2**32 - 1  # In place of the index of an n-gram that is not listed.

_TILE = 256


class Run(NamedTuple):
    """Consecutive contexts, and all of their followers."""

    contexts: slice
    ngrams: slice


@dataclass
class Level:
    """Context i is n-gram i of the order below; its followers are `starts[i]:starts[i + 1]`.

    The unigrams follow a single, empty context.
    """

    starts: Column
    words: Column

    def __len__(self) -> int:
        return len(self.words)

    def runs(self, workspace: Workspace) -> list[Run]:
        """Cut the level into tasks of about a block of contexts and of n-grams."""
        cut = partial(_cut_into_runs, self.starts, workspace.block)
        return [run for span in spans(len(self.starts) - 1, workspace.block) for run in cut(span)]

    def starts_in(self, contexts: slice) -> U32:
        return dense(self.starts, slice(contexts.start, contexts.stop + 1))

    def contexts_of(self, ngrams: slice) -> slice:
        """From the context of the first n-gram to that of the last."""
        every, start = range(len(self.starts)), partial(item, self.starts)
        first, last = (bisect_right(every, i, key=start) for i in (ngrams.start, ngrams.stop - 1))
        return slice(first - 1, last)

    def find(self, contexts: U32, words: U32) -> U32:
        """The n-gram for each pair, or ABSENT. The level must be in memory, and contiguous."""
        return find(self.starts[:], self.words[:], contexts, words)


def _cut_into_runs(starts: Column, size: int, span: slice) -> list[Run]:
    bounds = starts[span.start : span.stop + 1]
    marks = np.arange(int(bounds[0]) + size * 3 // 2, int(bounds[-1]), size, dtype=np.uint32)
    cuts = sorted({0, *np.searchsorted(bounds, marks).tolist(), len(bounds) - 1})
    return [
        Run(slice(span.start + first, span.start + last), slice(*bounds[[first, last]].tolist()))
        for first, last in pairwise(cuts)
    ]


def owners(starts: U32) -> U32:
    """For each item of consecutive groups, its group's number."""
    groups = np.zeros(int(starts[-1] - starts[0]) + 1, np.uint32)
    _number_groups(starts, groups)
    return groups[:-1]


@kernel
def _number_groups(starts: U32, groups: Out[U32]) -> None:
    """Most groups are tiny. Marking their starts and carrying the marks on needs no branch."""
    for group in range(len(starts)):
        groups[np.uint64(starts[group] - starts[0])] = group
    current = groups[0]
    for i in range(len(groups)):
        current = max(current, groups[i])
        groups[i] = current


def find(starts: U32, listed: U32, contexts: U32, words: U32) -> U32:
    contexts, words = np.ascontiguousarray(contexts), np.ascontiguousarray(words)
    ngrams = np.empty(len(words), np.uint32)
    _find(starts, listed, contexts, words, ngrams, *np.empty((2, _TILE), np.uint32))
    return ngrams


@kernel
def _find(
    starts: U32,
    listed: U32,
    contexts: U32,
    words: U32,
    ngrams: Out[U32],
    queries: Out[U32],
    sizes: Out[U32],
) -> None:
    """A tile of binary searches takes each step together, so that their cache misses overlap."""
    for tile in range(0, len(words), _TILE):
        count, end = np.uint64(0), min(tile + _TILE, len(words))
        for i in range(tile, end):
            prefetch(starts, contexts[min(i + 2 * AHEAD, len(words) - 1)])
            context = np.uint64(contexts[i] if contexts[i] != ABSENT else 0)
            size = (starts[context + np.uint64(len(starts) > 1)] - starts[context]) * (
                contexts[i] != ABSENT
            )
            ngrams[i], queries[count], sizes[count] = starts[context] if size else ABSENT, i, size
            prefetch(listed, starts[context] + (size >> 1))
            count += np.uint64(size > 1)
        while count:
            active, count = count, np.uint64(0)
            for j in range(active):
                query, half = queries[j], sizes[j] >> 1
                low = ngrams[query] + half * (
                    listed[np.uint64(ngrams[query] + half)] <= words[query]
                )
                size = sizes[j] - half
                ngrams[query], queries[count], sizes[count] = low, query, size
                prefetch(listed, low + (size >> 1))
                count += np.uint64(size > 1)
        for i in range(tile, end):
            if ngrams[i] != ABSENT and listed[ngrams[i]] != words[i]:
                ngrams[i] = ABSENT


def spell_run(levels: Sequence[Level], ngrams: slice) -> U32:
    """The words of consecutive n-grams of the last level: one row for each place in them."""
    places = np.empty((len(levels), ngrams.stop - ngrams.start), np.uint32)
    places[-1] = levels[-1].words[ngrams]
    ancestors = None
    for place in range(len(levels) - 2, -1, -1):
        contexts = levels[place + 1].contexts_of(ngrams)
        starts = levels[place + 1].starts_in(contexts).clip(ngrams.start, ngrams.stop)
        ngrams, parents = contexts, owners(starts)
        ancestors = parents if ancestors is None else take(parents, ancestors)
        take(dense(levels[place].words, ngrams), ancestors, places[place])
    return places


def spell(levels: Sequence[Level], ngrams: U32) -> U32:
    """The same for scattered n-grams of a trie in memory."""
    places = np.empty((len(levels), len(ngrams)), np.uint32)
    ngrams = ngrams.astype(np.uint32)
    for place, level in reversed(list(enumerate(levels))):
        places[place] = level.words[:][ngrams]
        ngrams = (np.searchsorted(level.starts[:], ngrams, "right") - 1).astype(np.uint32)
    return places


def locate(levels: Sequence[Level], places: U32) -> U32:
    """The reverse of `spell`: each n-gram's index in its level, or ABSENT. Unigram i is word i."""
    ngrams = places[0] if len(places) else np.zeros(places.shape[1], np.uint32)
    for level, words in zip(levels[1:], places[1:]):
        ngrams = level.find(ngrams, words)
    return ngrams
