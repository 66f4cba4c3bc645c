"""Information measures, in bits unless `base` says otherwise.

A distribution is a sequence or array of probabilities, or a mapping from symbol to probability.
"""

import heapq
import math
from collections.abc import Mapping
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ngram_lm.errors import InputError
from ngram_lm.tensors import from_tensor

__all__ = [
    "PerplexityMeter",
    "cross_entropy",
    "entropy",
    "huffman_code",
    "kl_divergence",
    "perplexity",
    "surprisal",
]

Distribution: TypeAlias = ArrayLike | Mapping[Any, float]
_Floats: TypeAlias = NDArray[np.float64]

_SUM_TOLERANCE = 1e-3  # Room for the rounding of a float32 softmax over a large vocabulary.
_MAX_PROBABILITY = 1 + 1e-6


@overload
def surprisal(p: float, *, base: float = 2) -> float: ...
@overload
def surprisal(p: Mapping[Any, float], *, base: float = 2) -> dict[Any, float]: ...
@overload
def surprisal(p: ArrayLike, *, base: float = 2) -> float | _Floats: ...
def surprisal(p: Distribution, *, base: float = 2) -> float | _Floats | dict[Any, float]:
    """Return -log p of one probability, or of each in an array or a mapping."""
    if isinstance(p, Mapping):
        return {symbol: surprisal(value, base=base) for symbol, value in p.items()}
    values = _bits(_probabilities(p)) / _bits_per_unit(base)
    return values if values.ndim else float(values)


def entropy(p: Distribution, *, base: float = 2) -> float:
    """Return H(p) = -sum p log p, the mean surprisal of a symbol drawn from p."""
    probabilities = _distribution(p, "p")
    possible = probabilities[probabilities > 0]
    return float(np.sum(possible * _bits(possible))) / _bits_per_unit(base)


def cross_entropy(p: Distribution, q: Distribution, *, base: float = 2) -> float:
    """Return H(p, q) = -sum p log q, the mean surprisal under q of a symbol drawn from p."""
    truth, model = _on_support(p, q)
    return float(np.sum(truth * _bits(model))) / _bits_per_unit(base)


def kl_divergence(p: Distribution, q: Distribution, *, base: float = 2) -> float:
    """Return D(p || q) = H(p, q) - H(p), the cost per symbol of believing q when p is true."""
    truth, model = _on_support(p, q)
    return max(0.0, float(np.sum(truth * (_bits(model) - _bits(truth))))) / _bits_per_unit(base)


def perplexity(probabilities: ArrayLike, *, base: float = 2) -> float:
    """Return the perplexity of a model that gave these probabilities to the observed tokens.

    That is `base` to the power of their mean surprisal, which is the same in every base.
    """
    values = _probabilities(probabilities)
    if not values.size:
        raise InputError("perplexity needs the probability of at least one token")
    return _power(base, float(np.mean(surprisal(values, base=base))))


def huffman_code(p: Distribution, *, base: int = 2) -> dict[Any, str]:
    """Return a prefix code of the least mean length, as {symbol: digits}.

    A sequence's symbols are its indices. A symbol of probability 0 gets no code word.
    """
    if base not in range(2, 11):
        raise InputError(f"the base of a code must be a whole number from 2 to 10, not {base!r}")
    base = int(base)
    weights = _distribution(p, "p")
    symbols = list(p) if isinstance(p, Mapping) else range(len(weights))
    leaves = np.flatnonzero(weights).tolist()
    heap = list(zip(weights[leaves].tolist(), leaves))
    heapq.heapify(heap)
    merges: list[list[int]] = []  # The children of the nodes that follow the symbols.
    # The first merge takes just enough trees for every later one to take `base`.
    width = 2 + (len(heap) - 2) % (base - 1)
    while len(heap) > 1:
        lightest = [heapq.heappop(heap) for _ in range(width)]
        heapq.heappush(heap, (sum(mass for mass, _ in lightest), len(weights) + len(merges)))
        merges.append([node for _, node in lightest])
        width = base
    words = [""] * (len(weights) + len(merges))
    for children in reversed(merges):
        prefix = words.pop()
        for digit, child in enumerate(children):
            words[child] = f"{prefix}{digit}"
    return {symbols[index]: words[index] or "0" for index in leaves}


class PerplexityMeter:
    """Pools any model's predictions, batch by batch. `tokens` is the number seen so far."""

    def __init__(self, *, base: float = 2) -> None:
        self.tokens = 0
        self._total_bits = 0.0
        self._bits_per_unit = _bits_per_unit(base)

    def update(
        self,
        probabilities: ArrayLike,
        targets: ArrayLike,
        *,
        logits: bool = False,
        ignore_index: int | None = None,
    ) -> None:
        """Add predictions of shape (..., V) for the token indices `targets`, of shape (...).

        With `logits`, the predictions are the inputs of a softmax. Positions whose target is
        `ignore_index` are left out. A batch that is refused leaves the meter as it was.
        """
        rows, observed = _counted(_numbers(probabilities), _numbers(targets), ignore_index)
        if observed.size:
            bits = _bits_of_logits(rows, observed) if logits else _bits_of_rows(rows, observed)
            self._total_bits += float(bits.sum())
            self.tokens += observed.size

    @property
    def entropy(self) -> float:
        """The mean surprisal of the tokens so far."""
        if not self.tokens:
            raise InputError("the meter has seen no tokens: call update() first")
        return self._total_bits / self.tokens / self._bits_per_unit

    @property
    def perplexity(self) -> float:
        """The perplexity of the tokens so far."""
        return _power(2, self.entropy * self._bits_per_unit)


def _counted(
    predictions: NDArray[Any], targets: NDArray[Any], ignore_index: int | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The positions that count, as a matrix of predictions and a vector of targets."""
    if not predictions.ndim or predictions.shape[:-1] != targets.shape:
        raise InputError(
            "predictions and targets must have shapes (..., V) and (...), "
            f"not {predictions.shape} and {targets.shape}"
        )
    if targets.size and targets.dtype.kind == "f":
        raise InputError(f"targets must be integer indices, not {targets.dtype}")
    counted = targets != ignore_index
    observed, size = targets[counted], predictions.shape[-1]
    outside = observed[(observed < 0) | (observed >= size)]
    if outside.size:
        raise InputError(
            f"target {outside[0]} is outside the vocabulary of {size} tokens; "
            f"if it is padding, pass ignore_index={outside[0]}"
        )
    return predictions[counted], observed


def _bits_of_rows(rows: NDArray[Any], targets: NDArray[Any]) -> _Floats:
    sums = rows.sum(axis=1, dtype=np.float64)
    if not (rows.min() >= 0 and np.abs(sums - 1).max() <= _SUM_TOLERANCE):
        raise InputError(
            "each prediction must be probabilities that sum to 1; "
            "for logits or natural log probabilities, pass logits=True"
        )
    return _bits(rows[np.arange(len(rows)), targets] / sums)


def _bits_of_logits(rows: NDArray[Any], targets: NDArray[Any]) -> _Floats:
    peaks = rows.max(axis=1, keepdims=True)
    if not np.isfinite(peaks).all():
        raise InputError("logits must not be NaN or +inf, nor -inf for every token")
    shifted: _Floats = np.subtract(rows, peaks, dtype=np.float64)
    chosen = shifted[np.arange(len(rows)), targets]
    nats: _Floats = np.log(np.exp(shifted, out=shifted).sum(axis=1)) - chosen
    return nats / math.log(2)


def _on_support(p: Distribution, q: Distribution) -> tuple[_Floats, _Floats]:
    """Both distributions over the symbols where p > 0, which makes 0 log 0 count as 0."""
    if isinstance(p, Mapping) and isinstance(q, Mapping):
        symbols = {**p, **q}
        p, q = [p.get(s, 0.0) for s in symbols], [q.get(s, 0.0) for s in symbols]
    elif isinstance(p, Mapping) or isinstance(q, Mapping):
        raise InputError("p and q must both be mappings, or both be sequences")
    truth, model = _distribution(p, "p"), _distribution(q, "q")
    if len(truth) != len(model):
        raise InputError(f"p has {len(truth)} probabilities, but q has {len(model)}")
    return truth[truth > 0], model[truth > 0]


def _distribution(values: Distribution, name: str) -> _Floats:
    p = _probabilities(list(values.values()) if isinstance(values, Mapping) else values)
    if p.ndim != 1:
        raise InputError(f"{name} must have one dimension, not the shape {p.shape}")
    total = float(p.sum())
    if abs(total - 1) > _SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1, not {total:g}")
    return p / total


def _probabilities(values: ArrayLike) -> _Floats:
    p = _numbers(values).astype(np.float64)
    invalid = p[~((p >= 0) & (p <= _MAX_PROBABILITY))]
    if invalid.size:
        raise InputError(f"a probability must be between 0 and 1, not {invalid[0]}")
    return p.clip(max=1)


def _numbers(values: Any) -> NDArray[Any]:
    try:
        array = np.asarray(from_tensor(values))
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"expected a rectangular array of numbers: {error}") from error
    if array.dtype.kind not in "iuf" and "float" in array.dtype.name:  # JAX's bfloat16 and such.
        array = array.astype(np.float32)
    if array.dtype.kind not in "iuf":
        raise InputError(f"expected ints or floats, not {values!r:.60}")
    return array


def _bits(p: _Floats) -> _Floats:
    with np.errstate(divide="ignore"):
        return 0.0 - np.log2(p)  # Negation would give -0.0 for certainty.


def _bits_per_unit(base: float) -> float:
    if not 1 < base < math.inf:
        raise InputError(f"the base must be a finite number above 1, not {base!r}")
    return math.log2(base)


def _power(base: float, exponent: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.power(float(base), exponent))
