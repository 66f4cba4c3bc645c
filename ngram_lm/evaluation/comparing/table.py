"""The results of a comparison as people read them."""

import math
from collections.abc import Sequence

import numpy as np

from ngram_lm.evaluation.comparing.result import SIGNIFICANCE, Result
from ngram_lm.training.smoothing import smoother_for

_SYMBOLS = {"weights": "L", "discounts": "D"}


def as_rows(results: Sequence[Result]) -> list[dict[str, str]]:
    """The cells of each result by their headings. The best comes first."""
    has_fitted = any(map(_fitted, results))
    return [
        (_method_cells(each, has_fitted) if each.model is None else _model_cells(each))
        | {
            "OOV": f"{each.oov / each.tokens:.1%}",
            "n-grams": f"{each.ngrams:,}",
            "seconds": f"{each.seconds:.2f}",
            "gap to best": verdict(each, results[0]),
        }
        for each in results
    ]


def verdict(result: Result, best: Result) -> str:
    if result is best:
        return "best"
    if not is_comparable(result, best):
        return "not comparable"
    if result.p_value is None:
        return "too little text to tell"
    return "significant" if result.p_value < SIGNIFICANCE else "not significant"


def is_comparable(result: Result, best: Result) -> bool:
    """A lead proves nothing if the best ignored something that the other had to predict."""
    return set(best.ignored) <= set(result.ignored)


def _method_cells(result: Result, has_fitted: bool) -> dict[str, str]:
    return {
        "smoothing": result.method,
        "order": str(result.order),
        **({"fitted": _fitted(result)} if has_fitted else {}),
        **({"size": f"{100 * result.size:g}%"} if result.size else {}),
        "ppl (no OOV)": f"{result.perplexity_excluding_oov:,.2f}",
        "perplexity": f"{result.perplexity:,.2f}",
        "95% interval": _interval(result),
        "bits/token": f"{result.entropy:.3f}",
    }


def _fitted(result: Result) -> str:
    """The parameter that the method's name could have given, by order where it has one for each."""
    smoother = None if result.model else smoother_for(str(result.smoothing))
    if not (smoother and smoother.parameter and smoother.given is None):
        return ""
    return " ".join(
        f"{_SYMBOLS.get(name, name)} = " + ", ".join(f"{value:.2g}" for value in np.ravel(values))
        for name, values in result.parameters.items()
    )


def _model_cells(result: Result) -> dict[str, str]:
    is_finite = math.isfinite(result.bits_per_byte)
    return {
        "model": str(result.model),
        "bits/byte": f"{result.bits_per_byte:.4f}" if is_finite else _zeros(result),
        "order": str(result.order),
        "tokens": f"{result.tokens:,}",
    }


def _interval(result: Result) -> str:
    if result.zero_probability:
        return _zeros(result)
    if result.perplexity_interval is None:
        return "none"
    return "{:,.1f} to {:,.1f}".format(*result.perplexity_interval)


def _zeros(result: Result) -> str:
    return f"{result.zero_probability:,} zeros"
