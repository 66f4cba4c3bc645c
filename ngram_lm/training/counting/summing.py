"""Sums the rows of count files into a trie: at once if it fits in memory, else in slices."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ngram_lm.runtime.arrays.indexing import count_into, ranking_of, take
from ngram_lm.runtime.arrays.windows import Windows, sort_windows
from ngram_lm.runtime.kernels import AHEAD, I64, U8, U32, Out, kernel
from ngram_lm.runtime.kernels.instructions import prefetch
from ngram_lm.runtime.tasks.columns import Allocator, Column, spans
from ngram_lm.runtime.tasks.machine import return_freed_memory
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.completion import translate
from ngram_lm.storage.trie.growth import GrownLevel, grow_levels, window_lengths
from ngram_lm.storage.trie.level import ABSENT
from ngram_lm.storage.trie.search import Index, locate
from ngram_lm.training.counting.count_lines import CountRows
from ngram_lm.training.counting.counter import (
    LARGEST_SLICE,
    CountLevel,
    list_every_word,
    merge_counts,
)


@dataclass(frozen=True)
class Piece:
    """Rows in a numbering of their own."""

    rows: CountRows
    ids: Column  # The vocabulary's id for each of theirs, and last the stop.


def sum_rows(
    pieces: list[Piece], words: int, count_type: DTypeLike, workspace: Workspace
) -> list[CountLevel]:
    """One level for each order. A prefix or suffix of a row is listed too, with 0 if it has none.

    The list of pieces is emptied, to free their memory.
    """
    summer = _Summer(max(len(piece.rows.sizes) for piece in pieces), words, count_type)
    tokens = sum(len(piece.rows.tokens) for piece in pieces)
    cost_a_token = 1 + (summer.order + 1) // 2  # At worst, each part of a row is a new n-gram.
    size = min(workspace.capacity // cost_a_token, tokens) // workspace.threads + 1
    size = min(size, LARGEST_SLICE)
    if workspace.allocator.folder is None:
        if levels := summer.sum_if_closed(pieces, workspace):
            pieces.clear()
            return_freed_memory()
            return levels
        workspace.reserve(cost_a_token * tokens)
    if workspace.allocator.folder is None:
        return list_every_word(summer.sum(pieces, workspace), words, workspace.allocator)
    task = partial(summer.sum_slice, workspace.allocator, workspace.block)
    slices = workspace.run(task, _slices(pieces, size), "summing")
    pieces.clear()
    return list_every_word(merge_counts(slices, workspace), words, workspace.allocator)


def _slices(pieces: list[Piece], size: int) -> list[list[Piece]]:
    numbers = np.cumsum([len(piece.rows.tokens) for piece in pieces]) // size
    groups = groupby(zip(numbers.tolist(), pieces), lambda pair: pair[0])
    return [[piece for _, piece in group] for _, group in groups]


def _joined(pieces: list[Piece], order: int, workspace: Workspace) -> CountRows:
    """All the rows in memory, with the vocabulary's ids."""
    sizes = np.array([*zip_longest([0] * order, *(x.rows.sizes for x in pieces), fillvalue=0)])
    rows_before, totals = sizes.cumsum(axis=1).T.tolist(), sizes.sum(axis=1).tolist()
    tokens = np.empty(sum(len(piece.rows.tokens) for piece in pieces), np.uint32)
    joined = CountRows(tokens, np.empty(sum(totals), np.int64), totals)

    def copy(job: tuple[Piece, list[int]]) -> None:
        (rows, ids), before = (job[0].rows, job[0].ids[:]), job[1]
        for n in range(1, len(rows.sizes) + 1):
            (own_tokens, own_rows), (to_tokens, to_rows) = rows.of_order(n), joined.of_order(n)
            counts = rows.counts[own_rows]
            joined.counts[to_rows][before[n - 1] :][: len(counts)] = counts
            target = tokens[to_tokens][before[n - 1] * (n + 1) :][: len(counts) * (n + 1)]
            take(ids, rows.tokens[own_tokens].astype(np.uint32), target)

    workspace.run(copy, list(zip(pieces, rows_before)))
    return joined


@dataclass(frozen=True)
class _Summer:
    order: int
    stop: int
    count_type: DTypeLike

    def sum_if_closed(self, pieces: list[Piece], workspace: Workspace) -> list[CountLevel] | None:
        """An order at a time, if each row's prefix and suffix are listed, as in a whole file."""
        levels, indexes = list[CountLevel](), list[Index]()
        for order in range(1, self.order + 1):
            indexes += [Index(levels[-1], workspace)] if order > 2 else []
            bounds = np.cumsum([0, *(sum(x.rows.sizes[order - 1 : order]) for x in pieces)])
            types = np.uint32, np.uint32, self.count_type, np.uint32
            ngrams = _Located._make(np.empty(bounds[-1], each) for each in types)
            jobs = [job for job in zip(pieces, bounds, bounds[1:]) if job[1] < job[2]]
            workspace.run(partial(_locate_rows, levels, indexes, ngrams), jobs, "summing")
            if ngrams.suffixes.max(initial=0) == ABSENT:
                return None
            levels.append(ngrams.summed(len(levels[-1]) if levels else 1))
            if order == 1:
                levels = list_every_word(levels, self.stop, workspace.allocator)
        return levels

    def sum(self, pieces: list[Piece], workspace: Workspace) -> list[CountLevel]:
        """Sorts a window for each word, as the counter does in a text. It is far more work."""
        rows = _joined(pieces, self.order, workspace)
        pieces.clear()
        return_freed_memory()
        starts = np.flatnonzero(rows.tokens[:] != self.stop).astype(np.uint32)
        windows = sort_windows(rows.tokens[:], starts, self.order, self.stop, self.stop, workspace)
        del starts
        lengths, levels = window_lengths(windows, workspace), []
        for order, grown in enumerate(grow_levels(windows, lengths, workspace), 1):
            size = len(grown.counts)
            words, counts = np.empty(size, np.uint32), np.empty(size, self.count_type)
            fill = partial(_fill, rows, windows, lengths, order, grown, words, counts)
            workspace.run(fill, spans(size, 2 * workspace.block))
            levels.append(CountLevel(grown.starts, words, counts, np.zeros(size, np.uint32)))
        del windows, lengths
        same_words = np.arange(self.stop, dtype=np.uint32)
        for below, level in pairwise(levels):
            level.suffixes = translate(level, below.suffixes[:], same_words, below, workspace)
        return levels

    def sum_slice(self, allocator: Allocator, block: int, pieces: list[Piece]) -> list[CountLevel]:
        workspace = Workspace(block=block)
        return [
            CountLevel(*(allocator.keep(column[:]) for column in vars(level).values()))
            for level in self.sum(list(pieces), workspace)
        ]


class _Located(NamedTuple):
    """The rows of one order, with their prefixes and suffixes as n-grams of the order below."""

    contexts: U32
    words: U32
    counts: NDArray[Any]
    suffixes: U32

    def summed(self, context_count: int) -> CountLevel:
        contexts, words, counts, suffixes = self
        same_context = contexts[1:] == contexts[:-1]
        if not ((contexts[1:] > contexts[:-1]) | same_context & (words[1:] > words[:-1])).all():
            ranking = ranking_of(contexts, words)
            contexts, words, counts, suffixes = (take(column, ranking) for column in self)
            is_first = np.append(True, (contexts[1:] != contexts[:-1]) | (words[1:] != words[:-1]))
            if not is_first.all():
                counts = np.add.reduceat(counts, np.flatnonzero(is_first), dtype=counts.dtype)
                contexts, words, suffixes = contexts[is_first], words[is_first], suffixes[is_first]
        starts = np.zeros(context_count + 1, np.uint32)
        count_into(contexts, 0, starts[1:])
        return CountLevel(starts.cumsum(out=starts), words, counts, suffixes)


def _locate_rows(
    levels: list[CountLevel], indexes: list[Index], ngrams: _Located, job: tuple[Piece, int, int]
) -> None:
    """Those of the next order. A suffix is ABSENT if it is not listed, or the prefix is not."""
    (piece, start, stop), order = job, len(levels) + 1
    contexts, words, counts, suffixes = (column[start:stop] for column in ngrams)
    places = piece.rows.table(order).T[:-1].astype(np.uint32, order="C")
    take(piece.ids[:], places.ravel(), places.ravel())
    contexts[:], words[:] = locate(indexes, places[:-1]), places[-1]
    counts[:] = piece.rows.counts[piece.rows.of_order(order)[1]]
    if order <= 2:
        suffixes[:] = words if order == 2 else 0
    elif contexts.max() == ABSENT:
        suffixes[:] = ABSENT
    else:
        suffixes[:] = indexes[-1].find(take(levels[-1].suffixes[:], contexts), words)


def _fill(
    rows: CountRows,
    windows: Windows,
    lengths: U8,
    order: int,
    grown: GrownLevel,
    words: U32,
    counts: Column,
    span: slice,
) -> None:
    own_tokens, own_rows = rows.of_order(order)
    first_slots = grown.first_slots[span]
    take(windows.tokens[order - 1 :], take(windows.positions, first_slots), words[span])
    slots = first_slots, grown.counts[span], windows.positions, lengths
    sums = np.empty(len(first_slots), np.int64)
    _add_rows(*slots, order, own_tokens.start, rows.counts[own_rows], sums)
    counts[span] = sums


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
