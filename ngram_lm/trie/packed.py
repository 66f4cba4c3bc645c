"""The tables as the scorer reads them: one array of uint32 cells, with a hash index.

A node keeps its word, probability, back-off weight and first follower side by side, so that one
cache miss brings all four; at the top order it has just the first two. A context whose followers
are nodes [a, b) owns the slots [2a, 2b) of their order's index. They are a hash table from a word
to its rank among the followers (plus one), with the word's low bits above the rank as a tag.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ngram_lm.runtime.columns import Column, dense, spans
from ngram_lm.runtime.kernels import I64, U32, Out, bit_length, kernel, routine
from ngram_lm.runtime.workspace import Workspace
from ngram_lm.trie.level import Run, owners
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


def pack(levels: Sequence[TableLevel], layout: I64, cells: Column, workspace: Workspace) -> None:
    """`layout` has the offset of each section in `cells`."""
    jobs: list[Any] = []
    for index, level in enumerate(levels):
        nodes, slots = layout[2 * index : 2 * index + 2].tolist()
        above = levels[index + 1] if index + 1 < len(levels) else None
        node_spans = spans(len(level) + (above is not None), workspace.block)
        jobs += [partial(_pack_nodes, level, above, cells, nodes, span) for span in node_spans]
        if index:
            jobs += [
                partial(_pack_index, level, cells, slots, run) for run in level.runs(workspace)
            ]
    workspace.run(_call, jobs, "writing")


def _call(job: Any) -> None:
    job()


def _pack_nodes(
    level: TableLevel, above: TableLevel | None, cells: Column, offset: int, span: slice
) -> None:
    columns = [level.words, level.log10_probs]
    if above is not None:
        columns += [above.log10_backoffs, above.starts]
    nodes = np.empty((span.stop - span.start, len(columns)), np.uint32)
    nodes[-1] = 0
    for cell, column in enumerate(columns):
        values = column[span].view(np.uint32)
        nodes[: len(values), cell] = values
    start = offset + span.start * len(columns)
    cells[start : start + nodes.size] = nodes.ravel()


def _pack_index(level: TableLevel, cells: Column, offset: int, run: Run) -> None:
    starts = level.starts_in(run.contexts)
    slots = np.zeros(2 * (run.ngrams.stop - run.ngrams.start), np.uint32)
    _fill_index(starts, owners(starts), dense(level.words, run.ngrams), slots)
    cells[offset + 2 * run.ngrams.start : offset + 2 * run.ngrams.stop] = slots


def unpack(cells: U32, layout: I64, ngrams: Sequence[int]) -> list[TableLevel]:
    """The levels again, as views."""
    starts, backoffs = np.array([0, ngrams[0]], np.uint32), np.zeros(1, np.float32)
    levels = []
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


@routine
def rank_in(entry: Any, word: Any, size: Any) -> Any:
    """The rank that a slot holds. It is outside [0, size) if the slot's tag is another word's."""
    return np.uint64((np.int64(entry) ^ tag_of(word, size)) - 1)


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
def find_follower(cells: U32, nodes: int, width: int, slots: int, size: Any, word: Any) -> int:
    """The first cell of a follower's node, or 0. `nodes` and `slots` are the context's own.

    A hit is confirmed on the node's word, so it is exact.
    """
    slot = home_slot(word, size)
    while size:
        entry = cells[np.uint64(slots + slot)]
        if not entry:
            break
        rank = rank_in(entry, word, size)
        node = nodes + width * np.int64(rank)
        if rank < np.uint64(size) and cells[np.uint64(node)] == word:
            return int(node)
        slot = slot + 1 if slot + 1 < 2 * size else 0
    return 0
