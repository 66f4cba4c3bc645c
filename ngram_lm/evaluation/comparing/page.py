"""A comparison as a page to read."""

import math
from collections.abc import Callable
from functools import partial

from ngram_lm.evaluation.comparing.result import SIGNIFICANCE, Result
from ngram_lm.evaluation.comparing.table import as_rows, verdict
from ngram_lm.evaluation.reports.rendering import render

_CLOSE = 1.75  # The close-up shows perplexities up to this many times the best.
_MOST_CURVES = 6


def models_page(results: list[Result], notes: list[str]) -> str:
    finite = [each for each in results if math.isfinite(each.bits_per_byte)]
    return _render("models.html", results, finite, notes)


def methods_page(results: list[Result], notes: list[str], command: str) -> str:
    finite = [each for each in results if math.isfinite(each.perplexity_excluding_oov)]
    plots = _plots(results, finite)
    return _render(
        "methods.html", results, finite, notes, command=command, plots=plots, close=_CLOSE
    )


def _render(
    template: str, results: list[Result], finite: list[Result], notes: list[str], **more: object
) -> str:
    best = results[0]
    as_good = [each for each in finite if verdict(each, best) == "not significant"]
    smaller = [each for each in as_good if each.ngrams < best.ngrams]
    return render(
        template,
        results=results,
        finite=finite,
        best=best,
        smaller=min(smaller, key=lambda each: each.ngrams, default=None),
        verdicts={verdict(each, best) for each in results[1:]},
        rows=as_rows(results),
        notes=notes,
        significance=SIGNIFICANCE,
        **more,
    )


def _plots(results: list[Result], finite: list[Result]) -> dict[str, str]:
    """All but the learning curve show the largest size alone."""
    from ngram_lm.evaluation.reports import (
        plots,  # matplotlib is slow to import, and not every page needs it.
    )

    sizes, unit = {each.size or 1 for each in results}, results[0].unit
    largest = [each for each in results if (each.size or 1) == max(sizes)]
    drawn = [each for each in largest if math.isfinite(each.perplexity_excluding_oov)]
    limit = _CLOSE * largest[0].perplexity_excluding_oov
    close = [each for each in drawn if each.perplexity_excluding_oov <= limit]
    by_order = partial(_curves, label=lambda each: each.method, x=lambda each: each.order)
    figures = {"matches": plots.matched_lengths({x.order: x.matched_orders for x in largest})}
    if drawn:
        figures["overview"] = plots.perplexity_by_order(by_order(drawn), unit)
    if 1 < len(close) < len(drawn):
        figures["close_up"] = plots.perplexity_by_order(by_order(close), unit)
    if drawn and len(sizes) > 1:
        curves = _curves(finite, _name, x=lambda each: each.size or 1)
        figures["learning"] = plots.perplexity_by_size(
            {x: curves[x] for x in _notable(drawn)}, unit
        )
    return {name: plots.inline_svg(figure, name) for name, figure in figures.items()}


def _curves(
    results: list[Result], label: Callable[[Result], str], x: Callable[[Result], float]
) -> dict[str, dict[float, float]]:
    curves: dict[str, dict[float, float]] = {}
    for each in results:
        curves.setdefault(label(each), {})[x(each)] = each.perplexity_excluding_oov
    return curves


def _name(result: Result) -> str:
    return f"{result.method}, {result.order}-gram"


def _notable(results: list[Result]) -> list[str]:
    """All of a few models. Of many, the best method's orders; or if it has one, the best few."""
    orders = [each for each in results if each.smoothing == results[0].smoothing]
    chosen = orders if len(results) > _MOST_CURVES and len(orders) > 1 else results
    return list(map(_name, chosen[:_MOST_CURVES]))
