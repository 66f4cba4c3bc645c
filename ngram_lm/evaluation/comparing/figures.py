"""Chooses the plots of a comparison, for its page or for a picture file."""

import math
from collections.abc import Callable
from functools import partial

from ngram_lm.evaluation.comparing.result import Result
from ngram_lm.evaluation.reports import plots
from ngram_lm.evaluation.reports.alignment import shown

TITLES = {
    "learning": "Learning curve",
    "overview": "Perplexity by order",
    "close_up": "Close to the best",
    "matches": "Which n-gram lengths matched",
}
CLOSE = 1.75  # The close-up shows perplexities up to this many times the best.
_MOST_CURVES = 6


def methods_picture(results: list[Result], suffix: str) -> bytes:
    return plots.picture({TITLES[x]: draw for x, draw in method_plots(results).items()}, suffix)


def models_picture(results: list[Result], suffix: str) -> bytes:
    bars = [
        (shown(str(x.model)), x.bits_per_byte) for x in results if math.isfinite(x.bits_per_byte)
    ]
    return plots.picture({"Models compared": partial(plots.bits_per_byte, bars)}, suffix)


def method_plots(results: list[Result]) -> dict[str, plots.Draw]:
    """By their keys in TITLES. All but the learning curve show the largest size alone."""
    sizes, unit = {each.size or 1 for each in results}, results[0].unit
    finite = [each for each in results if math.isfinite(each.perplexity_excluding_oov)]
    largest = [each for each in results if (each.size or 1) == max(sizes)]
    drawn = [each for each in largest if math.isfinite(each.perplexity_excluding_oov)]
    limit = CLOSE * largest[0].perplexity_excluding_oov
    close = [each for each in drawn if each.perplexity_excluding_oov <= limit]
    curves = partial(_curves, list(dict.fromkeys(each.method for each in results)))
    chosen: dict[str, plots.Draw] = {}
    if drawn and len(sizes) > 1:
        by_size = curves(finite, _name, lambda each: each.size or 1)
        notable = [by_size[name] for name in _notable(drawn)]
        chosen["learning"] = partial(plots.perplexity_by_size, notable, unit)
    for name, some in ("overview", drawn), ("close_up", close * (1 < len(close) < len(drawn))):
        if by_order := curves(some, lambda each: each.method, lambda each: each.order):
            chosen[name] = partial(plots.perplexity_by_order, list(by_order.values()), unit)
    matched = {each.order: each.matched_orders for each in largest}
    return chosen | {"matches": partial(plots.matched_lengths, matched)}


def _curves(
    methods: list[str],
    results: list[Result],
    label: Callable[[Result], str],
    x: Callable[[Result], float],
) -> dict[str, plots.Curve]:
    curves: dict[str, plots.Curve] = {}
    for each in results:
        empty = plots.Curve(label(each), {}, methods.index(each.method))
        curves.setdefault(empty.label, empty).points[x(each)] = each.perplexity_excluding_oov
    return curves


def _name(result: Result) -> str:
    return f"{result.method}, {result.order}-gram"


def _notable(results: list[Result]) -> list[str]:
    """All of a few models. Of many, the best method's orders; or if it has one, the best few."""
    orders = [each for each in results if each.smoothing == results[0].smoothing]
    chosen = orders if len(results) > _MOST_CURVES and len(orders) > 1 else results
    return list(map(_name, chosen[:_MOST_CURVES]))
