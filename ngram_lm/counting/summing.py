"""Sums the rows of count files into a trie: at once if it fits in memory, else in slices."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby, zip_longest

import numpy as np

from ngram_lm.arrays.indexing import take
from ngram_lm.arrays.windows import Windows, sort_windows
from ngram_lm.counting.count_lines import Rows
from ngram_lm.counting.counter import CountLevel, list_every_word, merge_counts
from ngram_lm.kernels import AHEAD, I64, U8, U32, Out, kernel
from ngram_lm.kernels.instructions import prefetch
from ngram_lm.tasks.columns import Allocator, Column, spans
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.trie.completion import translate
from ngram_lm.trie.growth import GrownLevel, grow_levels, window_lengths
from ngram_lm.trie.level import ABSENT, Level

_LARGEST_SLICE = 1 << 23


@dataclass(frozen=True)
class Piece:
    """Rows in a numbering of their own."""

    rows: Rows
    ids: Column  # The vocabulary's id for each of theirs, and last the stop.


def sum_rows(pieces: list[Piece], words: int, workspace: Workspace) -> list[CountLevel]:
    """One level for each order. A prefix or suffix of a row is listed too, with 0 if it has none.

    The list of pieces is emptied, to free their memory.
    """
    order = max(len(piece.rows.sizes) for piece in pieces)
    cost_a_token = 1 + (order + 1) // 2  # At worst, every part of every row is a new n-gram.
    tokens = sum(len(piece.rows.tokens) for piece in pieces)
    levels = None
    if workspace.allocator.folder is None:
        levels = _sum_if_closed(_joined(pieces, order, workspace), words, workspace)
    if levels is None:
        workspace.reserve(cost_a_token * tokens)
    if levels is None and workspace.allocator.folder is None:
        levels = _sum_with_suffixes(_joined(pieces, order, workspace), words, workspace)
    elif levels is None:
        size = min(workspace.capacity // cost_a_token, tokens) // workspace.threads + 1
        task = partial(_sum_slice, order, words, workspace.allocator, workspace.block)
        slices = workspace.run(task, _slices(pieces, min(size, _LARGEST_SLICE)), "summing")
        pieces.clear()
        levels = merge_counts(slices, workspace)
    pieces.clear()
    return list_every_word(levels, words, workspace.allocator)


def _slices(pieces: list[Piece], size: int) -> list[list[Piece]]:
    numbers = np.cumsum([len(piece.rows.tokens) for piece in pieces]) // size
    groups = groupby(zip(numbers.tolist(), pieces), lambda pair: pair[0])
    return [[piece for _, piece in group] for _, group in groups]


def _sum_slice(
    order: int, words: int, allocator: Allocator, block: int, pieces: list[Piece]
) -> list[CountLevel]:
    workspace = Workspace(block=block)
    return [
        CountLevel(*(allocator.keep(column[:]) for column in vars(level).values()))
        for level in _sum_with_suffixes(_joined(pieces, order, workspace), words, workspace)
    ]


def _joined(pieces: list[Piece], order: int, workspace: Workspace) -> Rows:
    """All the rows in memory, with the vocabulary's ids."""
    sizes = np.array([*zip_longest([0] * order, *(x.rows.sizes for x in pieces), fillvalue=0)])
    rows_before, totals = sizes.cumsum(axis=1).T.tolist(), sizes.sum(axis=1).tolist()
    tokens = np.empty(sum(len(piece.rows.tokens) for piece in pieces), np.uint32)
    joined = Rows(tokens, np.empty(sum(totals), np.int64), totals)

    def copy(job: tuple[Piece, list[int]]) -> None:
        (rows, ids), before = (job[0].rows, job[0].ids[:]), job[1]
        for n in range(1, len(rows.sizes) + 1):
            (own_tokens, own_rows), (to_tokens, to_rows) = rows.of_order(n), joined.of_order(n)
            counts = rows.counts[own_rows]
            joined.counts[to_rows][before[n - 1] :][: len(counts)] = counts
            target = tokens[to_tokens][before[n - 1] * (n + 1) :][: len(counts) * (n + 1)]
            take(ids, rows.tokens[own_tokens], target)

    workspace.run(copy, list(zip(pieces, rows_before)))
    return joined


def _sum_if_closed(rows: Rows, stop: int, workspace: Workspace) -> list[CountLevel] | None:
    """None unless each n-gram's suffix is among the rows, as it is in a whole count file."""
    orders = range(1, len(rows.sizes) + 1)
    regions = ((rows.of_order(n)[0], n + 1) for n in orders)
    starts = np.concatenate([np.arange(x.start, x.stop, step, np.uint32) for x, step in regions])
    levels = _sum(rows, starts, stop, workspace)
    return None if any(level.suffixes[:].max(initial=0) == ABSENT for level in levels) else levels


def _sum_with_suffixes(rows: Rows, stop: int, workspace: Workspace) -> list[CountLevel]:
    return _sum(rows, np.flatnonzero(rows.tokens[:] != stop).astype(np.uint32), stop, workspace)


def _sum(rows: Rows, starts: U32, stop: int, workspace: Workspace) -> list[CountLevel]:
    """The trie of the windows that begin at `starts`. A suffix that it lacks is ABSENT."""
    windows = sort_windows(rows.tokens[:], starts, len(rows.sizes), stop, stop, workspace)
    lengths, same_words = window_lengths(windows, workspace), np.arange(stop, dtype=np.uint32)
    levels: list[CountLevel] = []
    for order, grown in enumerate(grow_levels(windows, lengths, workspace), 1):
        words, counts = np.empty_like(grown.counts), np.empty(len(grown.counts), np.int64)
        fill = partial(_fill, rows, windows, lengths, order, grown, words, counts)
        workspace.run(fill, spans(len(words), 2 * workspace.block))
        if levels:
            level, below = Level(grown.starts, words), levels[-1]
            suffixes = translate(level, below.suffixes[:], same_words, below, workspace)
        else:
            suffixes = np.zeros(len(words), np.uint32)
        levels.append(CountLevel(grown.starts, words, counts, suffixes))
    return levels


def _fill(
    rows: Rows,
    windows: Windows,
    lengths: U8,
    order: int,
    grown: GrownLevel,
    words: U32,
    counts: I64,
    span: slice,
) -> None:
    own_tokens, own_rows = rows.of_order(order)
    first_slots = grown.first_slots[span]
    take(windows.tokens[order - 1 :], take(windows.positions, first_slots), words[span])
    slots = first_slots, grown.counts[span], windows.positions, lengths
    _add_rows(*slots, order, own_tokens.start, rows.counts[own_rows], counts[span])


@kernel
def _add_rows(
    first_slots: U32,
    sizes: U32,
    positions: U32,
    lengths: U8,
    order: int,
    first_token: int,
    row_counts: I64,
    sums: Out[I64],
) -> None:
    """Short windows sort first, so an n-gram's own rows come before its longer ones.

    A window that lies among the rows of a higher order is only a suffix, and adds nothing.
    """
    width = np.uint32(order + 1)
    for ngram in range(len(sums)):
        later = positions[first_slots[np.uint64(min(ngram + AHEAD, len(sums) - 1))]]
        prefetch(row_counts, np.uint32(np.uint32(later - first_token) // width))
        total = 0
        for slot in range(first_slots[ngram], first_slots[ngram] + sizes[ngram]):
            if lengths[slot] > order:
                break
            row = np.int64(np.uint32(positions[slot] - first_token) // width)
            if row < len(row_counts):
                total += row_counts[np.uint64(row)]
        sums[ngram] = total
