"""The nodes of the fast layout, to and from the levels of tables.

A node keeps its word, probability, back-off weight and first follower side by side, so that one
cache miss brings all four. At the top order it has just the first two.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ngram_lm.runtime.kernels import U8, U32, Out, kernel
from ngram_lm.runtime.tasks.columns import Column, dense
from ngram_lm.storage.nglm import CELL, whole_lines
from ngram_lm.storage.trie.tables import TableLevel

WORD, PROB, BACKOFF, START = range(4)  # The cells of a node.
INNER_CELLS, TOP_CELLS = 4, 2


def node_bytes(count: int, is_top: bool) -> int:
    """Below the top, an empty node tells where the followers of the last one end."""
    return CELL * (TOP_CELLS * count if is_top else INNER_CELLS * (count + 1))


@dataclass(frozen=True)
class NodeSection:
    """One order's nodes, made only for the cache lines that are asked for."""

    words: Column
    log10_probs: Column
    log10_backoffs: Column
    starts: Column  # Empty at the top order, like the back-off weights.

    @classmethod
    def of(cls, level: TableLevel, above: TableLevel | None) -> "NodeSection":
        if above is None:
            return cls(level.words, level.log10_probs, *np.empty((2, 0), np.uint32))
        return cls(level.words, level.log10_probs, above.log10_backoffs, above.starts)

    def __len__(self) -> int:
        return whole_lines(node_bytes(len(self.words), not len(self.starts)))

    def __getitem__(self, span: slice) -> U32:
        width = INNER_CELLS if len(self.starts) else TOP_CELLS
        ngrams = slice(span.start // width, span.stop // width)
        cells = np.empty(span.stop - span.start, np.uint32)
        columns = (dense(column, ngrams).view(np.uint32) for column in vars(self).values())
        words, probs, backoffs, starts = columns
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


def as_levels(sections: Sequence[U8], ngrams: Sequence[int]) -> list[TableLevel]:
    """The levels again, as views."""
    starts, backoffs = np.array([0, ngrams[0]], np.uint32), np.zeros(1, np.float32)
    levels: list[TableLevel] = []
    for section, count in zip(sections, ngrams):
        is_top = len(levels) + 1 == len(ngrams)
        nodes = section.view(np.uint32).reshape(-1, TOP_CELLS if is_top else INNER_CELLS)
        values = nodes.view(np.float32)[:count]
        levels.append(TableLevel(starts, nodes[:count, WORD], values[:, PROB], backoffs))
        if not is_top:
            starts, backoffs = nodes[:, START], values[:, BACKOFF]
    return levels
