"""How sure a mean over a text is, by resampling blocks of consecutive sentences.

Each function takes a sum and a weight for each block, such as its log10 probability and its number
of tokens. The mean is the total of the sums divided by the total of the weights.
"""

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, Out, kernel

FEWEST_SENTENCES = 30  # With fewer, intervals are too narrow and chance passes for a real gap.

_RESAMPLES = 2000
_TAIL = _RESAMPLES // 40  # What a 95% interval leaves out at each end.
_PRECISION = 1e-7  # Of the stored probabilities. A smaller gap is no gap.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_HALF = np.uint64(32)


def interval(sums: F64, weights: F64 | I64) -> tuple[float, float]:
    """The range that holds the true mean 95 times in 100."""
    mean, deviations = _deviations(sums, weights)
    deviations.sort()
    return mean + min(deviations.item(_TAIL), 0), mean + max(deviations.item(-1 - _TAIL), 0)


def p_value(sums: F64, other_sums: F64, weights: F64 | I64) -> float | None:
    """Of a two-sided paired test of two models on one text. None if the text is too short."""
    if len(sums) < FEWEST_SENTENCES:
        return None
    is_finite, other_is_finite = np.isfinite(sums).all(), np.isfinite(other_sums).all()
    if not (is_finite and other_is_finite):
        return 1.0 if is_finite == other_is_finite else 1 / (_RESAMPLES + 1)
    gap, deviations = _deviations(sums - other_sums, weights)
    as_extreme = np.count_nonzero(np.abs(deviations) >= abs(gap) - _PRECISION)
    return (int(as_extreme) + 1) / (_RESAMPLES + 1)


def _deviations(sums: F64, weights: F64 | I64) -> tuple[float, F64]:
    """The mean, and how far from it that of each resampling is.

    Resampling n blocks understates the spread. The factor makes up for that, as Student's t does
    for a normal sample: it is t / z times the root of n / (n - 1), to first order in 1 / n.
    """
    mean, means = float(sums.sum() / max(weights.sum(), 1)), np.empty(_RESAMPLES)
    _resample(np.ascontiguousarray(sums), weights.astype(np.float64), means)
    return mean, (means - mean) * (1 + 1.75 / (len(sums) - 1))


@kernel
def _resample(sums: F64, weights: F64, means: Out[F64]) -> None:
    """Draws come from a linear congruential generator. Importing numpy's takes far longer."""
    state, blocks = np.uint64(0), np.uint64(len(sums))
    for resample in range(len(means)):
        total = weight = 0.0
        for _ in range(len(sums)):
            state = state * _MULTIPLIER + _INCREMENT
            block = (state >> _HALF) * blocks >> _HALF
            total, weight = total + sums[block], weight + weights[block]
        means[resample] = total / max(weight, 1.0)
