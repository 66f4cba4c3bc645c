"""Numbers for the distinct shapes and for rounded values, the commonest first."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.indexing import sum_by, take
from ngram_lm.runtime.kernels import F32, F64, I64, U32, Out, kernel, routine
from ngram_lm.text.spans import MIXER

_LANES = 4
_LIMIT = 5000.0  # A finite logarithm counts as at most this far from 0.
_MINUS_INFINITY, _EXACTLY_ZERO = -(1 << 62), 1 << 62  # Bins of their own.


class KeyTally(NamedTuple):
    """Distinct keys, with how many items have each, and the sum of those items' values."""

    keys: I64
    counts: F64
    sums: F64

    @classmethod
    def of(cls, keys: I64, values: F32 | None = None) -> "KeyTally":
        found, numbers = _distinct(keys)
        counts, sums = np.zeros((2, _LANES * len(found)))
        _add_up(numbers, np.empty(0, np.float32) if values is None else values, counts, sums)
        return cls(found, *(x.reshape(_LANES, len(found)).sum(axis=0) for x in (counts, sums)))

    @classmethod
    def total(cls, tallies: Iterable["KeyTally"]) -> "KeyTally":
        total = cls.of(np.empty(0, np.int64))
        for tally in tallies:
            total = total.plus(tally)
        return total

    def plus(self, other: "KeyTally") -> "KeyTally":
        keys, numbers = _distinct(np.append(self.keys, other.keys))
        counts = sum_by(numbers, np.append(self.counts, other.counts), len(keys))
        return KeyTally(keys, counts, sum_by(numbers, np.append(self.sums, other.sums), len(keys)))

    @property
    def bits(self) -> float:
        """What the items would take under the best code."""
        return float(np.sum(self.counts * np.log2(self.counts.sum() / self.counts)))

    def commonest_first(self) -> "KeyTally":
        order = np.lexsort((self.keys, -self.counts))
        return KeyTally(self.keys[order], self.counts[order], self.sums[order])


class Numbering(NamedTuple):
    keys: I64  # Sorted.
    numbers: U32

    @classmethod
    def of(cls, keys: I64) -> "Numbering":
        order = keys.argsort()
        return cls(keys[order], order.astype(np.uint32))

    def __call__(self, keys: I64) -> U32:
        found, places = _distinct(keys)
        return take(self.numbers[self.keys.searchsorted(found)], places)


class Bins(NamedTuple):
    """Equal ranges of a logarithm."""

    width: float
    keeps_zero: bool = False

    def keys(self, values: F32) -> I64:
        keys = np.empty(len(values), np.int64)
        _bin(values, 1 / self.width, self.keeps_zero, keys)
        return keys

    def tally(self, values: F32) -> KeyTally:
        return KeyTally.of(self.keys(values), values)


class Codebook(NamedTuple):
    """A bin stands for the mean of its members. So a common value is exact, and errors cancel."""

    bins: Bins
    numbering: Numbering
    values: F32

    @classmethod
    def of(cls, bins: Bins, tally: KeyTally) -> "Codebook":
        keys, counts, sums = tally.commonest_first()
        means = np.where(keys == _MINUS_INFINITY, -np.inf, sums / counts)
        return cls(bins, Numbering.of(keys), means.astype(np.float32))

    def codes(self, values: F32) -> U32:
        return self.numbering(self.bins.keys(values))


@routine
def _limited(value: float) -> float:
    return min(max(np.float64(value), -_LIMIT), _LIMIT)


@kernel
def _bin(values: F32, per_unit: float, keeps_zero: bool, keys: Out[I64]) -> None:
    for i in range(len(values)):
        key = np.int64(np.rint(_limited(values[i]) * per_unit))
        key = np.int64(_EXACTLY_ZERO) if keeps_zero & (values[i] == 0) else key
        keys[i] = _MINUS_INFINITY if values[i] == -np.inf else key


def _distinct(keys: I64) -> tuple[I64, U32]:
    """As `np.unique` with its inverse, but unsorted: hashing is ten times as fast."""
    numbers, bits = np.empty(len(keys), np.uint32), 14
    while True:
        slots, found = np.zeros(1 << bits, np.uint32), np.empty(1 << bits - 1, np.int64)
        if (count := _number(keys, 64 - bits, slots, found, numbers)) >= 0:
            return found[:count].copy(), numbers
        bits += 2


@kernel
def _number(keys: I64, shift: int, slots: Out[U32], found: Out[I64], numbers: Out[U32]) -> int:
    """Returns how many keys are distinct, or -1 if they do not fit. A slot is a number plus 1."""
    count, one = 0, np.uint64(1)
    for i in range(len(keys)):
        slot = np.uint64(keys[i]) * MIXER >> np.uint64(shift)
        while slots[slot] and found[slots[slot] - one] != keys[i]:
            slot = slot + one & np.uint64(len(slots) - 1)
        if not slots[slot]:
            if count == len(found):
                return -1
            found[count], slots[slot] = keys[i], count + 1
            count += 1
        numbers[i] = slots[slot] - one
    return count


@kernel
def _add_up(numbers: U32, values: F32, counts: Out[F64], sums: Out[F64]) -> None:
    """Most items are alike. They take turns among several sums, so that none waits for the last."""
    size = len(counts) // _LANES
    for i in range(len(numbers)):
        cell = np.uint64(i % _LANES * size + numbers[i])
        counts[cell] += 1
        if len(values):
            sums[cell] += _limited(values[i])
