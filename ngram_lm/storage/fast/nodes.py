"""The tables as the scorer reads them: one array of uint32 cells, with their index.

A node keeps its word, probability, back-off weight and first follower side by side, so that one
cache miss brings all four; at the top order it has just the first two. A node is known by its first
cell, which is never 0.

Most contexts have all their followers in one cache line. Those are compared at once, and left out
of the index.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ngram_lm.kernels import I64, U32, Out, kernel, routine
from ngram_lm.kernels.instructions import between, choose, prefetch, trailing_zeros
from ngram_lm.tasks.columns import dense
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.trie.index import LINE, IndexPlan, guess, hashed, in_one_run, search
from ngram_lm.trie.tables import TableLevel

WORD, PROB, BACKOFF, START = range(4)  # The cells of a node.
INNER_CELLS, TOP_CELLS = 4, 2

# A layout has these two entries, and then the offsets of each order's nodes and index.
ORDER, HAS_GAPS = range(2)  # Gaps are suffixes that may not be listed.

Section: TypeAlias = tuple[int, int, int]  # Where an order's nodes and index start; a node's cells.


def layout_of(offsets: I64, has_gaps: bool) -> I64:
    """An empty order above the top spares the kernels a check."""
    return np.array([len(offsets) // 2, has_gaps, *offsets, 0, 0], np.int64)


def plan_indexes(levels: Sequence[TableLevel], workspace: Workspace) -> list[IndexPlan]:
    """From order 2 up. Ids index the unigrams."""
    return [
        IndexPlan.of(level, LINE // (TOP_CELLS if level is levels[-1] else INNER_CELLS), workspace)
        for level in levels[1:]
    ]


def node_sizes(ngrams: Sequence[int]) -> list[int]:
    """In cells. Below the top, an empty node tells where the followers of the last one end."""
    return [*(INNER_CELLS * (count + 1) for count in ngrams[:-1]), TOP_CELLS * ngrams[-1]]


def node_cells(levels: Sequence[TableLevel], index: int, span: slice) -> U32:
    """Whole cache lines of one level's nodes."""
    level, above = levels[index], levels[index + 1 : index + 2]
    width = INNER_CELLS if above else TOP_CELLS
    ngrams = slice(span.start // width, span.stop // width)
    columns = [level.words, level.log10_probs]
    columns += [above[0].log10_backoffs, above[0].starts] if above else [np.empty(0, np.uint32)] * 2
    cells = np.empty(span.stop - span.start, np.uint32)
    words, probs, backoffs, starts = (dense(column, ngrams).view(np.uint32) for column in columns)
    _interleave(words, probs, backoffs, starts, cells)
    return cells


@kernel
def _interleave(words: U32, probs: U32, backoffs: U32, starts: U32, cells: Out[U32]) -> None:
    """The top order has no `backoffs` or `starts`. At a section's end come zeros."""
    if not len(starts):
        for i in range(len(words)):
            cells[2 * i + WORD], cells[2 * i + PROB] = words[i], probs[i]
    for i in range(len(backoffs)):
        cells[4 * i + WORD], cells[4 * i + PROB] = words[i], probs[i]
        cells[4 * i + BACKOFF], cells[4 * i + START] = backoffs[i], starts[i]
    for cell in range(len(words) * (INNER_CELLS if len(starts) else TOP_CELLS), len(cells)):
        cells[cell] = 0
    if len(starts) > len(words):
        cells[INNER_CELLS * len(words) + START] = starts[-1]


def unpack(cells: U32, layout: I64, ngrams: Sequence[int]) -> list[TableLevel]:
    """The levels again, as views."""
    starts, backoffs = np.array([0, ngrams[0]], np.uint32), np.zeros(1, np.float32)
    levels: list[TableLevel] = []
    for offset, size, count in zip(layout[2::2], node_sizes(ngrams), ngrams):
        is_top = len(levels) + 1 == len(ngrams)
        nodes = cells[offset : offset + size].reshape(-1, TOP_CELLS if is_top else INNER_CELLS)
        values = nodes.view(np.float32)[:count]
        levels.append(TableLevel(starts, nodes[:count, WORD], values[:, PROB], backoffs))
        if not is_top:
            starts, backoffs = nodes[:, START], values[:, BACKOFF]
    return levels


@routine
def section(layout: I64, order: int) -> Section:
    width = TOP_CELLS if order == layout[ORDER] else INNER_CELLS
    return layout[2 * order], layout[2 * order + 1], width


@routine
def followers_of(cells: U32, node: Any) -> tuple[Any, Any]:
    """The first one, and their number."""
    first = cells[np.uint64(node + START)]
    return first, np.uint32(cells[np.uint64(node + INNER_CELLS + START)] - first)


@routine
def prefetch_node(cells: U32, node: Any) -> None:
    """With the next one, which tells where its followers end."""
    prefetch(cells, node)
    prefetch(cells, node + 2 * INNER_CELLS - 1)


@routine
def aim(cells: U32, above: Section, context: Any, word: Any) -> tuple[Any, Any, Any, Any]:
    """A context's first follower and their number; and where to look for the word, and for what.

    That is the word itself among the followers, or else its tag in a line of the index.
    """
    (nodes, index, width), (first, size) = above, followers_of(cells, context)
    (line, tag), followers = hashed(cells, index, first, word), nodes + width * first
    is_near = in_one_run(followers, width * size, LINE)
    start = choose(is_near, followers, index + LINE * line)
    return followers, np.int64(size), start, choose(is_near, word, tag)


@routine
def look(cells: U32, width: int, followers: Any, size: Any, start: Any, sought: Any) -> Any:
    """The likely node, or 0. The line is read both ways, to spare a branch."""
    line, words = start & -LINE, 0x5555 if width == TOP_CELLS else 0x1111
    offset = trailing_zeros((np.int64(between(cells, line, sought, 0)) & words) >> start % LINE)
    is_likely, rank = guess(cells, line, sought, size)
    offset = choose(start == followers, offset, choose(is_likely, width * rank, width * size))
    return choose(offset < width * size, followers + offset, 0)


@routine
def settle(cells: U32, width: int, followers: Any, size: Any, likely: Any, word: Any) -> Any:
    """The word's node, or 0, given a likely one."""
    if cells[np.uint64(likely)] == word:
        return likely
    rank = search(cells, followers, width, size, word)
    return followers + width * rank if rank >= 0 else 0
