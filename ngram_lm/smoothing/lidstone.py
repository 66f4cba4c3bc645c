"""Additive smoothing: p(w|h) = (c(hw) + k) / (C(h) + k |V|), on the full context alone."""

import math

import numpy as np

from ngram_lm.counting.held_out import HeldOut
from ngram_lm.counting.statistics import Statistics
from ngram_lm.errors import warn
from ngram_lm.smoothing.block import Block, Estimate
from ngram_lm.smoothing.smoother import Parameter, Smoother

_DEFAULT_K = 0.1
_K_RANGE = 1e-9, 1e3


class Lidstone(Smoother):
    parameter = Parameter("a k with 1e-30 <= k <= 1e30", lambda k: 1e-30 <= k <= 1e30)
    uses_held_out = True

    def fit(self, statistics: Statistics) -> None:
        self.order, self.size = statistics.order, statistics.vocabulary_size
        self.k = self.choose_k(statistics)

    def choose_k(self, statistics: Statistics) -> float:
        if self.given is not None:
            return self.given
        if held_out := statistics.held_out():
            return _most_likely_k(held_out, self.size)
        warn(f"{self.name}: too little text to hold some out; using k = {_DEFAULT_K}")
        return _DEFAULT_K

    def estimate(self, block: Block) -> Estimate:
        # A context is full at the top order, or if it begins the sentence. Other n-grams are
        # fillers: they release everything, and so pass on the uniform distribution.
        full = slice(None) if block.order == self.order else block.opening
        mass, released = block.counts.astype(np.float64), block.counts.astype(np.float64)
        released[full] = self.k * self.size / block.followers[full]
        mass[full] += released[full]
        return block.interpolate(mass, released)


class Laplace(Lidstone):
    parameter = None  # type: ignore[assignment]
    uses_held_out = False

    def choose_k(self, statistics: Statistics) -> float:
        return 1


def _most_likely_k(held_out: HeldOut, size: int) -> float:
    """Bisects on the slope of the held-out log likelihood."""
    full = held_out.longest - 1, np.arange(len(held_out.longest))
    seen = held_out.totals[full] > 0
    counts, totals = held_out.counts[full][seen], held_out.totals[full][seen]
    low, high = _K_RANGE
    while high > 1.001 * low:
        k = math.sqrt(low * high)
        rises = np.sum(1 / (counts + k) - size / (totals + k * size)) >= 0
        low, high = (k, high) if rises else (low, k)
    return low
