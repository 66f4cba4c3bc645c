"""The tables as the scorer reads them: one array of uint32 cells, with a hash index.

A node keeps its word, probability, back-off weight and first follower side by side, so that one
cache miss brings all four; at the top order it has just the first two. A context whose followers
are nodes [a, b) owns the slots [2a, 2b) of their order's index. They are a hash table from a word
to its rank among the followers (plus one), with the word's low bits above the rank as a tag.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngram_lm.runtime.columns import dense
from ngram_lm.runtime.kernels import I64, U32, Out, bit_length, kernel, routine
from ngram_lm.trie.level import owners
from ngram_lm.trie.tables import TableLevel

WORD, PROB, BACKOFF, START = range(4)  # The cells of a node.
INNER_CELLS, TOP_CELLS = 4, 2

_LOW_HALF = 2**32 - 1


def section_sizes(ngrams: Sequence[int]) -> list[int]:
    """For each order, the cells of its nodes and of its index. Ids index the unigrams."""
    sizes = []
    for order, count in enumerate(ngrams, 1):
        # A last, empty node tells where the followers of the one before it end.
        nodes = TOP_CELLS * count if order == len(ngrams) else INNER_CELLS * (count + 1)
        sizes += [nodes, 2 * count if order > 1 else 0]
    return sizes


def section_cells(levels: Sequence[TableLevel], section: int, span: slice) -> U32:
    """Some of the cells of one of the sections that `section_sizes` lists."""
    index, is_index = divmod(section, 2)
    level, above = levels[index], levels[index + 1 : index + 2]
    width = INNER_CELLS if above and not is_index else TOP_CELLS
    ngrams = slice(span.start // width, -(-span.stop // width))
    first, cells = (
        _index(level, ngrams) if is_index else (ngrams.start, _nodes(level, above, ngrams))
    )
    return cells[span.start - width * first : span.stop - width * first]


def _nodes(level: TableLevel, above: Sequence[TableLevel], ngrams: slice) -> U32:
    columns = [level.words, level.log10_probs]
    columns += [column for each in above for column in (each.log10_backoffs, each.starts)]
    nodes = np.empty((ngrams.stop - ngrams.start, len(columns)), np.uint32)
    nodes[-1] = 0
    for cell, column in enumerate(columns):
        values = column[ngrams].view(np.uint32)
        nodes[: len(values), cell] = values
    return nodes.ravel()


def _index(level: TableLevel, ngrams: slice) -> tuple[int, U32]:
    """The slots of all the contexts that the n-grams have, and the n-gram at which they start."""
    starts = level.starts_in(level.contexts_of(ngrams))
    words = dense(level.words, slice(int(starts[0]), int(starts[-1])))
    slots = np.zeros(2 * len(words), np.uint32)
    _fill_index(starts, owners(starts), words, slots)
    return int(starts[0]), slots


def unpack(cells: U32, layout: I64, ngrams: Sequence[int]) -> list[TableLevel]:
    """The levels again, as views."""
    starts, backoffs = np.array([0, ngrams[0]], np.uint32), np.zeros(1, np.float32)
    levels: list[TableLevel] = []
    for offset, size, count in zip(layout[::2], section_sizes(ngrams)[::2], ngrams):
        is_top = len(levels) + 1 == len(ngrams)
        nodes = cells[offset : offset + size].reshape(-1, TOP_CELLS if is_top else INNER_CELLS)
        values = nodes.view(np.float32)[:count]
        levels.append(TableLevel(starts, nodes[:count, WORD], values[:, PROB], backoffs))
        if not is_top:
            starts, backoffs = nodes[:, START], values[:, BACKOFF]
    return levels


@routine
def home_slot(word: Any, size: Any) -> Any:
    """Where the search for a word starts, among the slots of a context with `size` followers."""
    return (np.int64(word) * 0x9E3779B1 & _LOW_HALF) * np.int64(size) >> 31


@routine
def tag_of(word: Any, size: Any) -> Any:
    return np.int64(word) << bit_length(size) & _LOW_HALF


@kernel
def _fill_index(starts: U32, contexts: U32, words: U32, slots: Out[U32]) -> None:
    for i in range(len(words)):
        first = np.int64(starts[contexts[i]]) - np.int64(starts[0])
        size = np.int64(starts[contexts[i] + 1]) - np.int64(starts[contexts[i]])
        slot = home_slot(words[i], size)
        while slots[np.uint64(2 * first + slot)]:
            slot = slot + 1 if slot + 1 < 2 * size else 0
        slots[np.uint64(2 * first + slot)] = tag_of(words[i], size) | (i - first + 1)


@routine
def next_match(cells: U32, slots: int, size: Any, word: Any, slot: Any) -> tuple[int, int]:
    """From `slot` on, the first slot with the word's tag, and its rank; or else a rank of -1."""
    tag = tag_of(word, size)
    while size:
        slot = slot if slot < 2 * size else 0
        entry = np.int64(cells[np.uint64(slots + slot)])
        if np.uint64((entry ^ tag) - 1) < np.uint64(size):
            return slot, (entry ^ tag) - 1
        if not entry:
            break
        slot += 1
    return slot, -1


@routine
def find_follower(cells: U32, nodes: int, width: int, slots: int, size: Any, word: Any) -> int:
    """The first cell of a follower's node, or 0. `nodes` and `slots` are the context's own.

    A hit is confirmed on the node's word, so it is exact.
    """
    slot = home_slot(word, size) - 1
    while True:
        slot, rank = next_match(cells, slots, size, word, slot + 1)
        if rank < 0:
            return 0
        if cells[np.uint64(nodes + width * rank)] == word:
            return nodes + width * rank
