"""The union of sorted tries, a level at a time and in parts that fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from ngram_lm.arrays.groups import owners
from ngram_lm.arrays.indexing import take
from ngram_lm.arrays.limits import MAX_NGRAMS, require_within
from ngram_lm.kernels import I64, U32, U64, Out, kernel
from ngram_lm.tasks.columns import Allocator, Column, dense, discard
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.trie.level import Level

_SAMPLES_A_PART = 16


@dataclass(frozen=True)
class Source:
    level: Level
    contexts: Column  # The index in the union of each of the level's contexts.


@dataclass(frozen=True)
class Part:
    """A range of keys (context << 32 | word), and where it lies in each source and the union."""

    low: int
    high: int
    sources: list[slice]
    union: slice


@dataclass
class Union:
    level: Level
    places: list[Column]  # For each source, the index in the union of each of its n-grams.
    parts: list[Part]


def merge_level(sources: Sequence[Source], contexts: int, workspace: Workspace) -> Union:
    allocator = workspace.allocator
    size = max(workspace.part // 8, 1)
    step = max(size // (_SAMPLES_A_PART * len(sources)), 1)
    keys, samples = zip(*workspace.run(partial(_make_keys, allocator, step), sources, "merging"))

    by_ngrams = np.sort(np.concatenate(samples))[:: max(size // step, 1)]
    by_contexts = np.array([*range(0, contexts, size), contexts], np.uint64) << np.uint64(32)
    cuts = np.union1d(by_ngrams, by_contexts)
    bounds = np.array(workspace.run(partial(_search, cuts), keys)).T.tolist()
    parts = [
        Part(low, high, list(map(slice, starts, stops)), slice(0))
        for (low, high), (starts, stops) in zip(pairwise(cuts.tolist()), pairwise(bounds))
    ]

    ranks = [allocator.column(len(column), np.uint32) for column in keys]
    ends = np.cumsum([0, *workspace.run(partial(_rank, keys, ranks), parts, "merging")]).tolist()
    fix = "use a lower order or a limited vocabulary"
    require_within(MAX_NGRAMS, ends[-1], "the number of n-grams of one order", fix)
    parts = [
        Part(part.low, part.high, part.sources, slice(*own))
        for part, own in zip(parts, pairwise(ends))
    ]

    level = Level(allocator.column(contexts + 1, np.uint32), allocator.column(ends[-1], np.uint32))
    level.starts[contexts:] = np.array(ends[-1:])
    places = [allocator.column(len(column), np.uint32) for column in keys]
    workspace.run(partial(_fill, keys, ranks, level, places), parts, "merging")
    discard(*keys, *ranks)
    return Union(level, places, parts)


def _make_keys(allocator: Allocator, step: int, source: Source) -> tuple[Column, U64]:
    halves = np.empty((len(source.level), 2), np.uint32)
    halves[:, 0] = source.level.words[:]
    halves[:, 1] = take(dense(source.contexts), owners(dense(source.level.starts)))
    keys = halves.view(np.uint64).ravel()
    return allocator.keep(keys), keys[::step].copy()


def _search(cuts: U64, keys: Column) -> I64:
    return np.searchsorted(keys[:], cuts)


def _rank(keys: Sequence[Column], ranks: list[Column], part: Part) -> int:
    """Number a part's distinct keys from 0, and return how many there are."""
    joined = np.concatenate([column[span] for column, span in zip(keys, part.sources)])
    found = np.empty(len(joined), np.uint32)
    # The stable sort finds the sorted runs and merges them.
    distinct = _number_distinct(joined, joined.argsort(kind="stable"), found)
    ends = np.cumsum([span.stop - span.start for span in part.sources])
    for column, span, share in zip(ranks, part.sources, np.split(found, ends)):
        column[span] = share
    return distinct


@kernel
def _number_distinct(keys: U64, order: I64, ranks: Out[U32]) -> int:
    distinct, previous = 0, ~np.uint64(0)
    for index in order:
        distinct += keys[index] != previous
        ranks[index], previous = distinct - 1, keys[index]
    return distinct


def _fill(
    keys: Sequence[Column], ranks: list[Column], level: Level, places: list[Column], part: Part
) -> None:
    merged = np.empty(part.union.stop - part.union.start, np.uint64)
    for own_keys, own_ranks, own_places, span in zip(keys, ranks, places, part.sources):
        found = own_ranks[span]
        merged.put(found, own_keys[span])
        own_places[span] = found + np.uint32(part.union.start)
    words, parents = merged.view(np.uint32).reshape(-1, 2).T
    level.words[part.union] = words
    # A context's start belongs to the part that holds its lowest possible key.
    first, last = (-(-key >> 32) for key in (part.low, part.high))
    sizes = np.bincount(parents.astype(np.int64) - (first - 1), minlength=last - first + 1)
    level.starts[first:last] = part.union.start + np.cumsum(sizes[: last - first])
