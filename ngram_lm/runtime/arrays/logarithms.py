"""Between probabilities, which are float64, and their stored logarithms, which are float32."""

import math
from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, Out, kernel

_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)
_LOG10_2, _LN_10 = math.log10(2), math.log(10)


def from_log10(values: Any) -> F64:
    return np.exp(values.astype(np.float64) * _LN_10)


def log10_of(values: Any, ceiling: float = math.inf) -> F32:
    logarithms = np.empty(len(values), np.float32)
    _log10(np.ascontiguousarray(values, np.float64), ceiling, logarithms)
    return logarithms


@kernel
def _log10(values: F64, ceiling: float, logarithms: Out[F32]) -> None:
    """A series that is just long enough for float32, and that any processor runs in vectors.

    With x = 2^e m and m near 1, ln m = 2 (s + s^3/3 + s^5/5 + ...) for s = (m - 1) / (m + 1).
    """
    for i in range(len(values)):
        x = values[i]
        bits = np.float64(x).view(np.int64)
        e = (bits - _ROOT_HALF) >> 52
        m = np.int64(bits - (e << 52)).view(np.float64)
        s = (m - 1) / (m + 1)
        z = s * s
        series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * (1 / 11)))))
        logarithm = np.int32(e) * _LOG10_2 + s * series * (2 / _LN_10)
        logarithms[i] = min(logarithm, ceiling) if x > 0 else -math.inf
