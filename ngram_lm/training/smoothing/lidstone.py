"""Additive smoothing: p(w|h) = (c(hw) + k) / (C(h) + k |V|), on the full context alone."""

import math
from collections import Counter

import numpy as np

from ngram_lm.errors import warn
from ngram_lm.training.counting.held_out import HeldOutText
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.smoother import Parameter, Smoother, rounded

_DEFAULT_K = 0.1
_K_RANGE = 1e-9, 1e3


class Lidstone(Smoother):
    parameter = Parameter("a k with 1e-30 <= k <= 1e30", lambda k: 1e-30 <= k <= 1e30)
    uses_held_out = True

    def fit(self, statistics: Statistics) -> None:
        self.order, self.size = statistics.order, statistics.vocabulary_size
        self.k = self.choose_k(statistics)
        self.parameters = {"k": rounded([self.k])[0]}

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


def _most_likely_k(held_out: HeldOutText, size: int) -> float:
    """Bisects on the slope of the held-out log likelihood."""
    tallies = Counter[float](), Counter[float]()
    for part in held_out:
        full = part.longest - 1, np.arange(len(part.longest))
        seen = part.totals[full] > 0
        for tally, table in zip(tallies, (part.counts, part.totals)):
            values, tokens = np.unique(table[full][seen], return_counts=True)
            tally.update(dict(zip(values.tolist(), tokens.tolist())))
    # The distinct values of c(hw) and of C(h), and how many tokens have each.
    (counts, with_count), (totals, with_total) = (
        np.array(sorted(tally.items())).reshape(-1, 2).T for tally in tallies
    )
    low, high = _K_RANGE
    while high > 1.001 * low:
        k = math.sqrt(low * high)
        rises = np.sum(with_count / (counts + k)) >= np.sum(with_total * size / (totals + k * size))
        low, high = (k, high) if rises else (low, k)
    return low
