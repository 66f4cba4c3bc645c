"""The union of sorted tries, a level at a time.

Each task takes a range of the union's contexts, and merges what the sources list there in batches
that fit in memory. The number of tasks depends only on the threads, so nothing that is held in
memory grows with the sources.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.arrays.indexing import scatter, sum_by, take
from ngram_lm.runtime.arrays.limits import MAX_NGRAMS, require_within
from ngram_lm.runtime.kernels import I64, U32, U64, Out, kernel
from ngram_lm.runtime.tasks.columns import Column, Joined, dense, even_spans, item, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.cursor import LevelCursor
from ngram_lm.storage.trie.level import Level

_TASKS_A_THREAD, _MOST_TASKS = 8, 1024
_ONE, _HALF = np.uint64(1), np.uint64(32)


@dataclass(frozen=True)
class Source:
    level: Level
    contexts: Column  # The index in the union of each of the level's contexts.
    summed: Column | None = None  # A number for each n-gram, to be added up over the sources.
    copied: Column | None = None  # One on which the sources agree.


@dataclass
class LevelUnion:
    level: Level
    places: list[Column]  # For each source, the index in the union of each of its n-grams.
    summed: Column | None
    copied: Column | None


class _Range(NamedTuple):
    """The work of one task."""

    contexts: slice  # Of the union.
    in_sources: I64  # For each source, its first context in the range and the one after its last.
    origin: int  # Where the task writes: after as many n-grams as all earlier tasks could find.


def merge_level(
    sources: Sequence[Source], contexts: int, workspace: Workspace, with_places: bool = True
) -> LevelUnion:
    """The union has this many contexts. Its columns are arrays, or views of files."""
    total, first = sum(len(source.level) for source in sources), sources[0]
    tasks = min(_TASKS_A_THREAD * workspace.threads, total // workspace.block + 1, _MOST_TASKS)
    own = even_spans(contexts, tasks)
    cuts = np.array([*(span.start for span in own), contexts])
    found = np.array(workspace.run(partial(_locate, cuts, workspace.batch), sources))
    context_bounds, ngram_bounds = found[:, 0], found[:, 1]
    origins = ngram_bounds.sum(axis=0)[:-1]
    ranges = [
        _Range(span, context_bounds[:, i : i + 2], int(origins[i])) for i, span in enumerate(own)
    ]

    column = workspace.allocator.column
    draft = LevelUnion(
        Level(column(contexts + 1, np.uint32), column(total, np.uint32)),
        [column(len(source.level), np.uint32) for source in sources if with_places],
        None if first.summed is None else column(total, first.summed.dtype),
        None if first.copied is None else column(total, first.copied.dtype),
    )
    draft.level.starts[:1] = np.zeros(1, np.uint32)
    task = partial(_merge_range, sources, draft, workspace.batch)
    bounds = np.cumsum([0, *workspace.run(task, ranges, "merging")])
    fix = "use a lower order or a limited vocabulary"
    require_within(MAX_NGRAMS, int(bounds[-1]), "the number of n-grams of one order", fix)

    def finished(joined: Joined) -> Column:
        return joined[:] if workspace.allocator.folder is None else joined

    def without_gaps(values: Column) -> Column:
        return finished(Joined(values, origins, bounds))

    def renumbered(indices: Column, pieces: I64, shifts: I64 = bounds) -> Column:
        """Each task has counted the union's n-grams from 0."""
        return finished(Joined(indices, pieces, pieces, shifts))

    starts = renumbered(draft.level.starts, np.append(0, cuts + 1), np.append(0, bounds))
    return LevelUnion(
        Level(starts, without_gaps(draft.level.words)),
        list(map(renumbered, draft.places, ngram_bounds)),
        *(None if each is None else without_gaps(each) for each in (draft.summed, draft.copied)),
    )


def _locate(cuts: I64, batch: int, source: Source) -> tuple[I64, list[int]]:
    """How many of a source's contexts, and of its n-grams, lie before each cut."""
    before, sought = np.zeros(len(cuts), np.int64), cuts.astype(np.uint32)
    for span in spans(len(source.level.starts) - 1, batch):
        before += source.contexts[span].searchsorted(sought)
    return before, [item(source.level.starts, context) for context in before.tolist()]


def _merge_range(sources: Sequence[Source], draft: LevelUnion, batch: int, own: _Range) -> int:
    """Returns how many n-grams the union has in the range."""
    cursors = [
        LevelCursor(source.level, source.contexts, slice(*contexts))
        for source, contexts in zip(sources, own.in_sources.tolist())
    ]
    total = max(sum(map(len, cursors)), 1)
    # Sources that give in proportion to their sizes reach about the same key.
    least = batch // (4 * len(cursors)) + 1
    amounts = [max(len(cursor) * batch // total, least) for cursor in cursors]
    context, size = own.contexts.start, 0
    while context < own.contexts.stop:
        last_read = min(cursor.read(amount) for cursor, amount in zip(cursors, amounts))
        index_bits = sum(len(cursor.keys) for cursor in cursors).bit_length()
        packing = _Packing(context, max(cursor.word_bits for cursor in cursors), index_bits)
        end = min(own.contexts.stop, context + min(batch, packing.most_contexts))
        limit = min(last_read + 1, end << 32)
        taken, keys = zip(*(cursor.take_below(limit) for cursor in cursors))
        merged = _merge_keys(keys, packing, end - context)

        target = slice(own.origin + size, own.origin + size + len(merged.words))
        _write_batch(sources, taken, merged, draft, target, size)
        complete = (limit >> 32) - context  # The next context may go on in the next batch.
        ends = np.maximum.accumulate(merged.ends[:complete]) + size
        draft.level.starts[context + 1 : context + 1 + complete] = ends
        context, size = context + complete, size + len(merged.words)
        del keys, merged, ends  # Before the next batch is read.
    return size


class _Packing(NamedTuple):
    """A context, a word and an index in one uint64, for numpy's SIMD sort."""

    first_context: int
    word_bits: int
    index_bits: int

    @property
    def most_contexts(self) -> int:
        return 1 << 64 - self.word_bits - self.index_bits


class _Merged(NamedTuple):
    order: U32  # The batch's n-grams, source after source, as indices in sorted order.
    ranks: U32  # For each of those, its number among the distinct ones.
    words: U32  # Of the distinct ones.
    ends: U32  # For each context, the rank after its last follower; or 0 if it has none.


def _merge_keys(keys: Sequence[U64], packing: _Packing, contexts: int) -> _Merged:
    packed = np.concatenate(keys)
    _pack(packed, *packing)
    packed.sort()
    order, ranks, words = (np.empty(len(packed), np.uint32) for _ in range(3))
    ends = np.zeros(contexts, np.uint32)
    distinct = _unpack(packed, packing.word_bits, packing.index_bits, order, ranks, words, ends)
    return _Merged(order, ranks, words[:distinct], ends)


@kernel
def _pack(keys: Out[U64], first_context: int, word_bits: int, index_bits: int) -> None:
    for i in range(len(keys)):
        context, word = (keys[i] >> _HALF) - np.uint64(first_context), np.uint32(keys[i])
        ngram = context << np.uint64(word_bits) | word
        keys[i] = ngram << np.uint64(index_bits) | np.uint64(i)


@kernel
def _unpack(
    keys: U64,
    word_bits: int,
    index_bits: int,
    order: Out[U32],
    ranks: Out[U32],
    words: Out[U32],
    ends: Out[U32],
) -> int:
    """Returns how many n-grams are distinct."""
    distinct, previous = np.uint64(0), ~np.uint64(0)
    for i in range(len(keys)):
        ngram = keys[i] >> np.uint64(index_bits)
        distinct += np.uint64(ngram != previous)
        order[i], ranks[i] = keys[i] & ((_ONE << np.uint64(index_bits)) - _ONE), distinct - _ONE
        words[distinct - _ONE] = ngram & ((_ONE << np.uint64(word_bits)) - _ONE)
        ends[ngram >> np.uint64(word_bits)], previous = distinct, ngram
    return int(distinct)


def _write_batch(
    sources: Sequence[Source],
    taken: Sequence[slice],
    merged: _Merged,
    draft: LevelUnion,
    target: slice,
    first_rank: int,
) -> None:
    def in_order(columns: list[Any]) -> NDArray[Any]:
        pieces = [dense(x, span) for x, span in zip(columns, taken) if span.start < span.stop]
        return take(np.concatenate(pieces), merged.order)

    if not len(merged.words):
        return
    draft.level.words[target] = merged.words
    if draft.summed is not None:
        summed = in_order([source.summed for source in sources])
        draft.summed[target] = sum_by(merged.ranks, summed, len(merged.words))
    if draft.copied is not None:
        copied = in_order([source.copied for source in sources])
        distinct = np.empty_like(copied, shape=len(merged.words))
        scatter(copied, merged.ranks, distinct)
        draft.copied[target] = distinct
    if draft.places:
        places = np.empty_like(merged.ranks)
        scatter(merged.ranks + first_rank, merged.order, places)
        for column, span in zip(draft.places, taken):
            size = span.stop - span.start
            column[span], places = places[:size], places[size:]
