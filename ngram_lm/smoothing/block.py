"""What a smoother sees: whole contexts of one order, and the two ways to finish a distribution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.indexing import sum_by, take
from ngram_lm.runtime.kernels import F64, I64, U32, Bools, Out, kernel
from ngram_lm.trie.level import owners

NOTHING = 1e-12  # Probability mass this small is only rounding error.


class Estimate(NamedTuple):
    probs: F64  # p(w|h) for each n-gram.
    backoffs: F64  # b(h) for each context.
    carried: F64 | None = None  # A value for each n-gram that the next order will need.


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
    carried: F64 | None = None  # What the order below left for h'w.

    @cached_property
    def contexts(self) -> U32:
        return owners(self.starts)

    def total(self, values: Any) -> F64:
        """For each n-gram, the sum of `values` over its context's followers."""
        return take(self._sums(values), self.contexts)

    @property
    def followers(self) -> F64:
        """T(h), the number of distinct followers."""
        return take(np.diff(self.starts).astype(np.float64), self.contexts)

    def interpolate(self, mass: Any, released: Any) -> Estimate:
        """p(w|h) = (mass - released + R(h) p(w|h')) / M(h), where R and M are the sums over h.

        A pruned n-gram releases all of its mass.
        """
        probs, (totals, backoffs) = np.empty(len(self.counts)), np.zeros((2, len(self.starts) - 1))
        mass, released = self._column(mass), self._column(released)
        _interpolate(
            self.contexts, mass, released, self.listed, self.lower, totals, backoffs, probs
        )
        return Estimate(probs, backoffs)

    def back_off(self, kept: Any, total: Any) -> Estimate:
        """p(w|h) = kept / total. The rest goes to the other words, in proportion to p(w|h').

        What the unigrams leave is spread over all words.
        """
        total = self._column(total)
        totals = take(total, self.starts[:-1] - self.starts[0]) if len(total) else 1
        spare = np.maximum(totals - self._sums(kept * self.listed), 0) / totals
        probs = kept / total
        if self.order == 1:
            return Estimate(probs + spare * self.lower, spare)
        room = 1 - self._sums(self.lower * self.listed)
        is_full = room < NOTHING  # No other word is possible, so the listed ones share the rest.
        if is_full.any():
            probs /= take(np.where(is_full, 1 - spare, 1), self.contexts)
        return Estimate(probs, np.divide(spare, room, out=np.ones_like(room), where=~is_full))

    def _column(self, values: Any) -> F64:
        if np.ndim(values):
            return np.ascontiguousarray(values, np.float64)
        return np.full(len(self.counts), values, np.float64)

    def _sums(self, values: Any) -> F64:
        return sum_by(self.contexts, self._column(values), len(self.starts) - 1)


@kernel
def _interpolate(
    contexts: U32,
    mass: F64,
    released: F64,
    listed: Bools,
    lower: F64,
    totals: Out[F64],
    backoffs: Out[F64],
    probs: Out[F64],
) -> None:
    """Flat loops: a loop for each context would mispredict its end, as most have one follower."""
    for i in range(len(contexts)):
        totals[contexts[i]] += mass[i]
        backoffs[contexts[i]] += released[i] if listed[i] else mass[i]
    for context in range(len(totals)):
        backoffs[context] = backoffs[context] / totals[context] if totals[context] else 1.0
    for i in range(len(contexts)):
        own = (mass[i] - released[i]) / totals[contexts[i]]
        probs[i] = own + backoffs[contexts[i]] * lower[i]
