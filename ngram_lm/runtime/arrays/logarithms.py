"""Between probabilities, which are float64, and their stored logarithms, which are float32."""

import math
from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import as_float

BITS_PER_LOG10, LN_10 = math.log2(10), math.log(10)
LOG10_ZERO = -99.0  # Log 0 in ARPA files, and in searches, which can then rank impossible paths.

_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)
_LOG10_2 = math.log10(2)
_LOG2_E, _LEAST_EXPONENT = np.float32(1 / math.log(2)), np.float32(-87)
_ROUNDER = np.float32(3 << 22)  # A sum with this has no bits left for a fraction.
# The first has so few bits that its multiples are exact.
_LN_2_HIGH, _LN_2_LOW = np.float32(355 / 512), np.float32(math.log(2) - 355 / 512)
_EXP_TERMS = tuple(np.float32(1 / math.factorial(power)) for power in range(7, -1, -1))


def from_log10(values: Any) -> F64:
    return np.exp(values.astype(np.float64) * LN_10)


def log10_of(values: Any, ceiling: float = math.inf) -> F32:
    logarithms = np.empty(len(values), np.float32)
    _log10(np.ascontiguousarray(values, np.float64), ceiling, logarithms)
    return logarithms


@kernel
def _log10(values: F64, ceiling: float, logarithms: Out[F32]) -> None:
    for i in range(len(values)):
        logarithm = rough_log10(values[i])
        logarithms[i] = min(logarithm, ceiling) if values[i] > 0 else -math.inf


# Two series that are just long enough for float32, and that any processor runs in vectors.


@routine
def rough_log10(x: float) -> Any:
    """With x = 2^e m and m near 1, ln m = 2 (s + s^3/3 + s^5/5 + ...) for s = (m - 1) / (m + 1)."""
    bits = np.float64(x).view(np.int64)
    e = (bits - _ROOT_HALF) >> 52
    m = np.int64(bits - (e << 52)).view(np.float64)
    s = (m - 1) / (m + 1)
    z = s * s
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * (1 / 11)))))
    return np.int32(e) * _LOG10_2 + s * series * (2 / LN_10)


@routine
def rough_exp(x: Any) -> Any:
    """For a float32 below 88. With x = n ln 2 + r and r near 0, e^x = 2^n (1 + r + r^2/2 + ...)."""
    n = (x * _LOG2_E + _ROUNDER) - _ROUNDER
    r = (x - n * _LN_2_HIGH) - n * _LN_2_LOW
    series = np.float32(0)
    for term in _EXP_TERMS:
        series = term + r * series
    power = series * as_float((np.int32(n) + 127) << 23)
    return power if x > _LEAST_EXPONENT else np.float32(0)
