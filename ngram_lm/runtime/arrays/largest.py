"""Picks the k largest values. Ties go to the lower index."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.kernels import I64, Bools

_BLOCK = 256


def is_among_largest(values: NDArray[Any], k: int) -> Bools:
    if not 0 < k < len(values):
        return np.full(len(values), k > 0)
    least = np.sort(values)[-k]  # np.partition is far slower when many values are equal.
    chosen = values > least
    chosen[np.flatnonzero(values == least)[: k - np.count_nonzero(chosen)]] = True
    return chosen


def largest(values: NDArray[Any], k: int) -> I64:
    """Their indices, largest first."""
    if 0 < k < len(values) // _BLOCK:  # The k-th highest of the blocks' peaks is a lower bound.
        peaks = np.maximum.reduceat(values, np.arange(0, len(values), _BLOCK))
        chosen = np.flatnonzero(values >= np.sort(peaks)[-k])
        chosen = chosen[is_among_largest(values[chosen], k)]
    else:
        chosen = np.flatnonzero(is_among_largest(values, k))
    return chosen[::-1][np.argsort(values[chosen[::-1]], kind="stable")][::-1]
