"""Puts an ARPA section's lines, which may come in any order, in the order of the trie.

The lines are first partitioned into shares by their first word. A share's contexts lie together in
every lower order, so finding and sorting them stays within the cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.arrays.indexing import place_in_groups, ranking_of, take
from ngram_lm.runtime.kernels import F32, U32, Out, kernel
from ngram_lm.storage.arpa.lines import Entries, Heading
from ngram_lm.storage.trie.level import ABSENT, Level
from ngram_lm.storage.trie.search import Index, locate

_MOST_SHARES, _LEAST_SHARE = 64, 1 << 12

# Lines are held as a table with a row for each of these, and then one for each word's place.
# Floats keep their bits.
LINE, PROB, BACKOFF, WORDS = range(4)


def shares_of_words(levels: Sequence[Level], words: int) -> U32:
    """Ranges of first words that have about as many n-grams each in the last level."""
    firsts = np.arange(words + 1, dtype=np.uint32)
    for level in levels[1:]:
        firsts = take(level.starts[:], firsts)
    return firsts[:-1] // np.uint32(max(firsts[-1] // _MOST_SHARES + 1, _LEAST_SHARE))


@dataclass(frozen=True)
class Partitioned:
    """Some lines, by share."""

    heading: Heading
    table: U32
    bounds: list[int]
    positive: int
    has_backoffs: bool

    @classmethod
    def of(cls, entries: Entries, ids: U32, order: int, shares: U32) -> "Partitioned":
        places, bounds = place_in_groups(take(shares, ids[::order].copy()), int(shares[-1]) + 1)
        table = np.empty((WORDS + order, len(places)), np.uint32)
        values = entries.lines, entries.log10_probs, entries.log10_backoffs
        positive, weighted = _fill_table(*values, ids, places, table.ravel())
        return cls(entries.heading, table, bounds.tolist(), positive, weighted > 0)


@kernel
def _fill_table(
    lines: U32, probs: F32, backoffs: F32, ids: U32, places: U32, table: Out[U32]
) -> tuple[int, int]:
    """Returns how many lines have a positive log probability, and how many a back-off weight."""
    size, floats = len(lines), table.view(np.float32)
    order, positive, weighted = len(ids) // max(size, 1), 0, 0
    for i in range(size):
        has_backoff, place = not np.isnan(backoffs[i]), places[i]
        table[np.uint64(LINE * size + place)] = lines[i]
        floats[np.uint64(PROB * size + place)] = min(probs[i], 0)
        floats[np.uint64(BACKOFF * size + place)] = backoffs[i] if has_backoff else 0
        for word in range(order):
            table[np.uint64((WORDS + word) * size + place)] = ids[np.uint64(order * i + word)]
        positive, weighted = positive + (probs[i] > 0), weighted + has_backoff
    return positive, weighted


class Sorted(NamedTuple):
    """A share's n-grams, without repeats."""

    contexts: U32
    words: U32
    log10_probs: U32
    log10_backoffs: U32
    orphans: U32  # The table of the lines whose context is not listed.


def sort_share(
    pieces: list[Partitioned], indexes: list[Index], as_kenlm: bool, share: int
) -> Sorted:
    """Of an n-gram's lines, KenLM takes the first. We want them to agree."""
    table = np.hstack([x.table[:, x.bounds[share] : x.bounds[share + 1]] for x in pieces])
    table = np.ascontiguousarray(table)  # numpy may choose the other layout for narrow pieces.
    contexts = locate(indexes, table[WORDS:-1])
    lost = np.flatnonzero(contexts == ABSENT)
    orphans = table[:, lost]
    if len(lost):
        table, contexts = table.compress(contexts != ABSENT, axis=1), np.delete(contexts, lost)
    ranking = ranking_of(contexts, table[-1])
    contexts, words = take(contexts, ranking), take(table[-1], ranking)
    repeats = np.flatnonzero((contexts[1:] == contexts[:-1]) & (words[1:] == words[:-1]))
    if len(repeats) and not as_kenlm:
        require_equal(table[:, ranking[repeats]], table[:, ranking[repeats + 1]], pieces[0].heading)
    if len(repeats):
        ranking, contexts, words = (np.delete(x, repeats + 1) for x in (ranking, contexts, words))
    return Sorted(
        contexts, words, take(table[PROB], ranking), take(table[BACKOFF], ranking), orphans
    )


def require_equal(table: U32, repeated: U32, heading: Heading) -> None:
    values = (np.ascontiguousarray(each[PROB:WORDS]).view(np.float32) for each in (table, repeated))
    if (differ := np.not_equal(*values).any(axis=0)).any():
        first, second = sorted(
            heading.line + int(each[LINE][differ][0]) for each in (table, repeated)
        )
        raise InputError(
            f"{heading.file}, lines {first} and {second}: one n-gram has two different values"
        )
