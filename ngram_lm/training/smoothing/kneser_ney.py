"""Absolute discounting and its descendants (Chen and Goodman 1998, sections 2.6, 2.7 and 3)."""

from collections import Counter

import numpy as np

from ngram_lm.errors import warn
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.smoother import Parameter, Smoother, by_count, rounded


class AbsoluteDiscounting(Smoother):
    """Takes a discount D from every count and gives the sum to the lower order."""

    parameter = Parameter("a discount with 0 < D <= 1", lambda discount: 0 < discount <= 1)
    fallback: tuple[float, ...] = (0.75,)

    def fit(self, statistics: Statistics) -> None:
        found = [
            (self.given,)
            if self.given
            else self.fitted(statistics.frequencies(n, self.adjusts_counts))
            for n in statistics.orders
        ]
        # For each order, D by count from 0 on. The last one serves all higher counts.
        self.discounts = [np.array([0, *(each or self.fallback)]) for each in found]
        self.parameters = {"discounts": [rounded(each[1:]) for each in self.discounts]}
        failed = [
            n for n, each in enumerate(found, 1) if not each and len(statistics.levels[n - 1])
        ]
        if failed:
            warn(
                f"{self.name}: the counts are too few or too regular to estimate discounts at"
                f" order{'s' * (len(failed) > 1)} {', '.join(map(str, failed))}; falling back to"
                f" {', '.join(f'{discount:g}' for discount in self.fallback)}"
            )

    def fitted(self, n: Counter[int]) -> tuple[float, ...]:
        """One order's discounts from its count frequencies, or none if they are unusable."""
        return (n[1] / (n[1] + 2 * n[2]),) if n[1] and n[2] else ()

    def estimate(self, block: Block) -> Estimate:
        discounts = by_count(self.discounts[block.order - 1], block.counts)
        return block.interpolate(block.counts, released=discounts)


class KneserNey(AbsoluteDiscounting):
    """The same, but a lower order counts how many distinct words precede an n-gram."""

    adjusts_counts = True


class ModifiedKneserNey(KneserNey):
    """Three discounts an order: for counts of 1, of 2, and of 3 or more (their equation 26)."""

    parameter = None  # type: ignore[assignment]
    fallback = (0.5, 1, 1.5)

    def fitted(self, n: Counter[int]) -> tuple[float, ...]:
        if not (n[1] and n[2] and n[3]):
            return ()
        # k - (k + 1) Y n[k+1] / n[k] with Y = n1 / (n1 + 2 n2), over whole numbers so that a
        # discount of exactly 0, which could leave nothing to back off with, is recognised.
        scale = n[1] + 2 * n[2]
        discounts = tuple(
            (k * n[k] * scale - (k + 1) * n[1] * n[k + 1]) / (n[k] * scale) for k in (1, 2, 3)
        )
        return discounts if min(discounts) > 0 else ()
