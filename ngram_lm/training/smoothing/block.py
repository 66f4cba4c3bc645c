"""What a smoother sees: whole contexts of one order, and the two ways to finish a distribution."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.groups import group
from ngram_lm.runtime.kernels import F64, I64, U32, Bools, Out, kernel
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.storage.trie.tables import NOTHING


class Estimate(NamedTuple):
    probs: F64  # p(w|h) for each n-gram.
    backoffs: F64  # b(h) for each context.
    normalizers: F64 | None = None  # A value for each n-gram that the next order will need.


@dataclass
class Block:
    """Each array has an entry for each n-gram hw that occurred. h' is h less its first word."""

    order: int
    ngrams: slice | I64  # Which n-grams of the order these are.
    starts: U32  # Where each context's followers start, and where the last one's end.
    counts: U32  # c(hw), or the adjusted count.
    lower: F64  # p(w|h')
    listed: Bools  # False where count pruning drops hw.
    opening: slice  # The n-grams that begin with <s>.
    normalizers: F64 | None = None  # What the order below left for h'w.

    def total(self, values: Any) -> F64:
        """For each n-gram, the sum of `values` over its context's followers."""
        totals = np.empty(len(self.counts))
        _total(self.starts, self._column(values), totals)
        return totals

    @cached_property
    def followers(self) -> F64:
        """T(h), the number of distinct followers."""
        return self.total(1)

    def interpolate(self, mass: Any, released: Any) -> Estimate:
        """p(w|h) = (mass - released + R(h) p(w|h')) / M(h), where R and M are the sums over h.

        A pruned n-gram releases all of its mass.
        """
        return self._finish(_interpolate, mass, released)

    def back_off(self, kept: Any, total: Any) -> Estimate:
        """p(w|h) = kept / total. The rest goes to the other words, in proportion to p(w|h').

        What the unigrams leave is spread over all words.
        """
        if self.order > 1:
            return self._finish(_back_off, kept, total)
        spare = np.maximum(1 - self.total(kept * self.listed) / total, 0)
        return Estimate(kept / total + spare * self.lower, spare[:1])

    def _finish(self, loop: Any, *columns: Any) -> Estimate:
        probs, backoffs = np.empty(len(self.counts)), np.empty(len(self.starts) - 1)
        loop(self.starts, *map(self._column, columns), self.listed, self.lower, probs, backoffs)
        return Estimate(probs, backoffs)

    def _column(self, values: Any) -> F64:
        if np.ndim(values):
            return np.ascontiguousarray(values, np.float64)
        return np.full(len(self.counts), values, np.float64)


@kernel
def _total(starts: U32, values: F64, totals: Out[F64]) -> None:
    for context in range(len(starts) - 1):
        total = 0.0
        for i in group(starts, context):
            total += values[i]
        for i in group(starts, context):
            totals[i] = total


@kernel
def _interpolate(
    starts: U32,
    mass: F64,
    released: F64,
    listed: Bools,
    lower: F64,
    probs: Out[F64],
    backoffs: Out[F64],
) -> None:
    for context in range(len(backoffs)):
        total = spare = 0.0
        for i in group(starts, context):
            total += mass[i]
            spare += released[i] if listed[i] else mass[i]
        for i in group(starts, context):
            probs[i] = (mass[i] - released[i] + spare * lower[i]) / total
        backoffs[context] = spare / total if total else 1.0


@kernel
def _back_off(
    starts: U32,
    kept: F64,
    totals: F64,
    listed: Bools,
    lower: F64,
    probs: Out[F64],
    backoffs: Out[F64],
) -> None:
    for context in range(len(backoffs)):
        total, used, covered = 1.0, 0.0, 0.0
        for i in group(starts, context):
            total = totals[i]
            used += kept[i] * listed[i]
            covered += lower[i] * listed[i]
        is_full = 1 - covered < NOTHING  # No other word is possible, so the listed ones share all.
        for i in group(starts, context):
            probs[i] = kept[i] / (min(used, total) if is_full else total)
        backoffs[context] = 1.0 if is_full else max(total - used, 0) / total / (1 - covered)
