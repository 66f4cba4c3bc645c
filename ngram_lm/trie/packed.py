"""The tables as the scorer reads them: one array of uint32 cells, with their index.

A node keeps its word, probability, back-off weight and first follower side by side, so that one
cache miss brings all four; at the top order it has just the first two.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import I64, U32, routine
from ngram_lm.trie.index import Index, find_rank
from ngram_lm.trie.tables import TableLevel

WORD, PROB, BACKOFF, START = range(4)  # The cells of a node.
INNER_CELLS, TOP_CELLS = 4, 2

# A layout has the offsets of each order's nodes and index. The unigrams have no index, so that
# entry tells whether every suffix is listed.
LISTS_SUFFIXES = 1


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
    if is_index:
        hashed = Index(level, level.contexts_of(ngrams))
        first, cells = hashed.first, hashed.slots
    else:
        first, cells = ngrams.start, _nodes(level, above, ngrams)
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
def find_follower(cells: U32, nodes: int, width: int, slots: int, size: Any, word: Any) -> int:
    """The first cell of a follower's node, or 0. `nodes` and `slots` are the context's own."""
    rank = find_rank(cells, slots, size, word, cells, nodes, width)
    return nodes + width * rank if rank >= 0 else 0
