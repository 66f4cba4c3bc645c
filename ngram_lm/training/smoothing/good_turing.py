"""Katz's scheme with the discounts of Simple Good-Turing (Gale and Sampson 1995)."""

import math
from collections import Counter
from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import F64
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block
from ngram_lm.training.smoothing.katz import Katz

_TABULATED = 256  # Ratios for counts below this are looked up; the rare others are computed.


class GoodTuring(Katz):
    def fit(self, statistics: Statistics) -> None:
        super().fit(statistics)
        self.slopes = {}
        for order in statistics.orders:
            frequencies = statistics.frequencies(order)
            if (slope := _slope(frequencies)) < -1 - 1e-9:
                self.slopes[order], self.ratios[order - 1] = slope, _ratios(frequencies, slope)
        self.note_ratios()

    def ratios_for(self, block: Block) -> F64:
        ratios = super().ratios_for(block)
        if block.order in self.slopes:
            large = block.counts >= len(self.ratios[block.order - 1])
            ratios[large] = _smoothed(block.counts[large], self.slopes[block.order])
        return ratios


def _slope(n: Counter[int]) -> float:
    """Of ln Z_r against ln r, where Z_r spreads n_r over the gaps to the neighbouring counts."""
    if len(n) < 2:
        return 0
    r = np.array(sorted(n), np.float64)
    neighbours = np.concatenate([[0], r, [2 * r[-1] - r[-2]]])
    z = 2 * np.array([n[count] for count in sorted(n)]) / (neighbours[2:] - neighbours[:-2])
    x = np.log(r) - np.log(r).mean()
    return float(np.sum(x * np.log(z)) / np.sum(x * x))


def _smoothed(r: Any, slope: float) -> Any:
    """r*/r on the fitted line."""
    return (1 + 1 / r) ** (slope + 1)


def _ratios(n: Counter[int], slope: float) -> F64:
    """Turing's own estimates for as long as they differ significantly from the line."""
    turing = {}
    for r in sorted(n):
        estimate = (r + 1) * n[r + 1] / n[r]
        margin = 1.96 * (r + 1) * math.sqrt(n[r + 1] * (1 + n[r + 1] / n[r])) / n[r]
        if not n[r + 1] or abs(estimate - r * _smoothed(r, slope)) <= margin:
            break
        turing[r] = min(estimate / r, 1)
    ratios = _smoothed(np.arange(max([_TABULATED, *turing]) + 1).clip(1), slope)
    ratios[list(turing)] = list(turing.values())
    return ratios
