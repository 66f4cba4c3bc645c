"""Finds the perplexities at given ranks, in memory that does not grow with their number.

A perplexity becomes a 32-bit key. The keys are counted by their upper halves as they come. One pass
then counts the lower halves, which gives the key at any rank exactly (radix selection).
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, I64, U32, Bools
from ngram_lm.runtime.tasks.spool import Spool

_HALF = 16
_SIGN = np.uint32(1 << 31)
_RULED_OUT = np.uint32((1 << 32) - 1)


@dataclass
class Cut:
    key: int
    ties: int  # How many more records with this key come before the cut.

    @property
    def value(self) -> float:
        key = np.uint32(self.key)
        return (key ^ _SIGN if key & _SIGN else ~key).view(np.float32).item()

    def is_before(self, keys: U32) -> Bools:
        """Takes the records in their order, so ties go to the earlier one."""
        before = keys < self.key
        tied = np.flatnonzero(keys == self.key)[: self.ties]
        before[tied] = True
        self.ties -= len(tied)
        return before


class Ranking:
    """Of log10 perplexities. NaN ranks last."""

    def __init__(self, spool: Spool[F32]) -> None:
        self._spool, self._uppers = spool, np.zeros(1 << _HALF, np.int64)

    def add(self, values: F32) -> None:
        self._spool.append(values)
        np.add.at(self._uppers, keys_of(values) >> _HALF, 1)

    def cuts(self, shares: Iterable[float], skipped: int = 0) -> list[Cut]:
        """After these shares of all the records. The best few may be `skipped`, as if last."""
        total = int(self._uppers.sum())
        return self._cuts([min(skipped + int(share * total + 0.5), total) for share in shares])

    def quantiles(self, shares: Sequence[float]) -> dict[float, float]:
        """For each share, the least value that it does not exceed. NaN is not counted."""
        if not (total := int(self._uppers[:-1].sum())):
            return {}
        cuts = self._cuts([max(math.ceil(round(share * total, 6)) - 1, 0) for share in shares])
        return {share: cut.value for share, cut in zip(shares, cuts)}

    def histogram(self, edges: F64) -> I64:
        return np.sum([np.histogram(values, edges)[0] for values in self._spool], axis=0)

    def _cuts(self, ranks: list[int]) -> list[Cut]:
        uppers = [_digit_at(self._uppers, rank) for rank in ranks]
        lowers = {upper: np.zeros(1 << _HALF, np.int64) for upper, _ in uppers}
        for keys in map(keys_of, self._spool):
            halves = keys >> _HALF
            for upper, counts in lowers.items():
                np.add.at(counts, keys[halves == upper] % (1 << _HALF), 1)
        found = [(upper, *_digit_at(lowers[upper], rank)) for upper, rank in uppers]
        return [Cut(upper << _HALF | lower, ties) for upper, lower, ties in found]


def _digit_at(counts: I64, rank: int) -> tuple[int, int]:
    """The digit that sorting would put at this rank, and its rank among its equals."""
    digit = int(np.searchsorted(np.cumsum(counts[:-1]), rank, side="right"))
    return digit, rank - int(counts[:digit].sum())


def keys_of(values: F32) -> U32:
    """Integers in the same order."""
    values = values + np.float32(0)  # Makes -0.0 equal to 0.0.
    bits = values.view(np.uint32)
    return np.where(np.isnan(values), _RULED_OUT, np.where(bits & _SIGN, ~bits, bits | _SIGN))
