"""Katz back-off (Katz 1987): Good-Turing discounts for small counts, none for large ones."""

from collections import Counter

import numpy as np

from ngram_lm.runtime.kernels import F64
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.smoother import Smoother, by_count, rounded

_LARGEST_DISCOUNTED = 7


class Katz(Smoother):
    interpolates = False

    def fit(self, statistics: Statistics) -> None:
        self.ratios = [katz_ratios(statistics.frequencies(order)) for order in statistics.orders]
        self.note_ratios()

    def note_ratios(self) -> None:
        counts = np.arange(1, _LARGEST_DISCOUNTED + 1)
        self.parameters = {"discount_ratios": [rounded(by_count(d, counts)) for d in self.ratios]}

    def ratios_for(self, block: Block) -> F64:
        """d_c, the share of each count that is kept."""
        return by_count(self.ratios[block.order - 1], block.counts)

    def estimate(self, block: Block) -> Estimate:
        kept, total = self.ratios_for(block) * block.counts, block.total(block.counts)
        leaves_nothing = block.total(kept * block.listed) >= total
        return block.back_off(kept, total + leaves_nothing)


def katz_ratios(n: Counter[int]) -> F64:
    """d_r from r = 0 on. The last one, which is 1, serves all higher counts."""
    largest = _LARGEST_DISCOUNTED
    while largest and not n[largest + 1]:
        largest -= 1
    ratios = np.ones(largest + 2)
    common = (largest + 1) * n[largest + 1] / n[1] if n[1] else 1
    for r in range(1, largest + 1):
        if n[r] and common != 1:
            turing = (r + 1) * n[r + 1] / (r * n[r])
            ratio = (turing - common) / (1 - common)
            if turing <= 1 and 0 < ratio <= 1:
                ratios[r] = ratio
    return ratios
