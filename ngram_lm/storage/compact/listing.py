"""Unpacks the compact layout into tables, from the unigrams up."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F32, U32, Out, kernel, routine
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.compact.bits import mask
from ngram_lm.storage.compact.lookups import CompactLookups
from ngram_lm.storage.compact.records import RecordPlace, Records
from ngram_lm.storage.compact.shapes import BY_WORD
from ngram_lm.storage.trie.index import search
from ngram_lm.storage.trie.level import ABSENT
from ngram_lm.storage.trie.tables import TableLevel

_CONTEXTS = 1 << 14  # In a task. It has whole blocks.


class ListedLevel(NamedTuple):
    """A level, with each n-gram's suffix."""

    starts: Out[U32]
    words: Out[U32]
    log10_probs: Out[F32]
    log10_backoffs: Out[F32]
    suffixes: Out[U32]


class _ContextRange(NamedTuple):
    first: int  # Its first context.
    end: int  # Where the followers of its last context must end.


def list_levels(
    lookups: CompactLookups, counts: list[int], workspace: Workspace
) -> list[TableLevel] | None:
    """None if the records contradict each other."""
    words = np.arange(counts[0], dtype=np.uint32)
    starts, backoffs = np.array([0, counts[0]], np.uint32), np.zeros(1, np.float32)
    below = ListedLevel(starts, words, lookups.unigrams.copy(), backoffs, np.zeros_like(words))
    levels = [TableLevel(*below[:-1])]
    for order, (contexts, ngrams) in enumerate(pairwise(counts), 2):
        words, suffixes = np.empty(ngrams, np.uint32), np.empty(ngrams, np.uint32)
        values = np.empty(ngrams, np.float32), np.empty(contexts, np.float32)
        level = ListedLevel(np.full(contexts + 1, ngrams, np.uint32), words, *values, suffixes)
        firsts = range(0, contexts, _CONTEXTS)
        bounds = [*(_first_follower(lookups, order, first) for first in firsts), ngrams]
        if bounds[0] or bounds != sorted(bounds):
            return None
        task = partial(_list_run, lookups, order, below, level)
        runs = list(map(_ContextRange, firsts, bounds[1:]))
        if not all(workspace.run(task, runs, f"unpacking order {order}")):
            return None
        levels.append(TableLevel(*level[:-1]))
        below = level
    return levels


@kernel
def _first_follower(lookups: CompactLookups, order: int, context: int) -> int:
    return lookups.records(order).block_of(context).first


@kernel
def _list_run(
    lookups: CompactLookups, order: int, below: ListedLevel, level: ListedLevel, run: _ContextRange
) -> bool:
    """Returns whether the records were sound."""
    records, (first, end) = lookups.records(order), run
    cursor = records.block_of(first)
    for context in range(first, min(first + _CONTEXTS, len(below.words))):
        expected = cursor.first
        if not context & mask(records.extent.block_bits):
            cursor = records.block_of(context)
        place, cursor = records.advance(cursor, 1)
        if place.first != expected or cursor.first > end:
            return False
        level.starts[context] = place.first
        level.log10_backoffs[context] = records.log10_backoff(place)
        if not _list_followers(records, place, below, below.suffixes[context], level):
            return False
    return cursor.first == end


@routine
def _list_followers(
    records: Records, place: RecordPlace, below: ListedLevel, shorter: Any, level: ListedLevel
) -> bool:
    """`shorter` is the context h'."""
    record, bucket = records.record(place), 0
    first = size = np.int64(0)
    if shorter != ABSENT:
        first = np.int64(below.starts[shorter])
        size = np.int64(below.starts[shorter + 1]) - first
    for rank in range(record.fields.shape.followers):
        key, bucket = record.key(rank, bucket)
        if record.fields.shape.form == BY_WORD:
            found = search(below.words, first, 1, size, key) if size else -1
            word, suffix, lower = key, first + found if found >= 0 else ABSENT, 0.0
        elif key < size:
            suffix = first + key
            word, lower = np.int64(below.words[suffix]), np.float64(below.log10_probs[suffix])
        else:
            return False
        ngram, backed_off = place.first + rank, records.log10_backoff(place) + lower
        level.words[ngram], level.suffixes[ngram] = word, suffix
        level.log10_probs[ngram] = records.log10_prob(place, record.ratio_at(rank), backed_off)
    return True
