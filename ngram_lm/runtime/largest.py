"""Picks the k largest values without sorting them all. Ties go to the lower index."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.kernels import I64, Bools


def is_among_largest(values: NDArray[Any], k: int) -> Bools:
    if not 0 < k < len(values):
        return np.full(len(values), k > 0)
    least = np.partition(values, -k)[-k]
    chosen = values > least
    chosen[np.flatnonzero(values == least)[: k - np.count_nonzero(chosen)]] = True
    return chosen


def largest(values: NDArray[Any], k: int) -> I64:
    """Their indices, largest first."""
    chosen = np.flatnonzero(is_among_largest(values, k))
    return chosen[np.argsort(-values[chosen], kind="stable")]
