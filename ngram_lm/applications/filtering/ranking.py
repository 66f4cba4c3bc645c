"""Finds the records between two ranks, in memory that does not grow with their number.

A perplexity becomes a 32-bit key. One pass counts the keys by their upper halves and another by
their lower halves, which gives the key at any rank exactly (radix selection).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.applications.filtering.criteria import RecordScores
from ngram_lm.applications.filtering.spool import Spool
from ngram_lm.runtime.kernels import U32, Bools

_HALF = 16
_SIGN = np.uint32(1 << 31)
_RULED_OUT = np.uint32((1 << 32) - 1)


def between_shares(
    spool: Spool[RecordScores], low: float, high: float
) -> Iterator[tuple[RecordScores, Bools]]:
    """For each passage, which records are ranked from share `low` to share `high` of them all.

    Ties go to the earlier record. Those that are ruled out rank last, and are never chosen.
    """
    total = sum(len(scores.tokens) for scores in spool)
    start, stop = (_cut(spool, int(share * total + 0.5), total) for share in (low, high))
    for scores in spool:
        keys = _keys(scores)
        yield scores, ~start.is_before(keys) & stop.is_before(keys) & (keys != _RULED_OUT)


@dataclass
class _Cut:
    key: int
    ties: int  # How many more records with this key come before the cut.

    def is_before(self, keys: U32) -> Bools:
        """Takes the passages in their order."""
        before = keys < self.key
        tied = np.flatnonzero(keys == self.key)[: self.ties]
        before[tied] = True
        self.ties -= len(tied)
        return before


def _cut(spool: Spool[RecordScores], rank: int, total: int) -> _Cut:
    if rank in (0, total):
        return _Cut(int(_RULED_OUT) if rank else 0, 0)
    upper, rank = _digit_at((keys >> _HALF for keys in map(_keys, spool)), rank)
    lower_halves = (keys[keys >> _HALF == upper] % (1 << _HALF) for keys in map(_keys, spool))
    lower, rank = _digit_at(lower_halves, rank)
    return _Cut(upper << _HALF | lower, rank)


def _digit_at(digits: Iterable[NDArray[Any]], rank: int) -> tuple[int, int]:
    """The digit that sorting would put at this rank, and its rank among its equals."""
    counts = np.zeros(1 << _HALF, np.int64)
    for some in digits:
        np.add.at(counts, some, 1)
    digit = int(np.searchsorted(np.cumsum(counts), rank, side="right"))
    return digit, rank - int(counts[:digit].sum())


def _keys(scores: RecordScores) -> U32:
    """Integers in the same order as the perplexities."""
    values = scores.log10_perplexities + np.float32(0)  # Makes -0.0 equal to 0.0.
    bits = values.view(np.uint32)
    return np.where(np.isnan(values), _RULED_OUT, np.where(bits & _SIGN, ~bits, bits | _SIGN))
