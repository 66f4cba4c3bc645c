"""A comparison as a page to read, and as a table for notebooks."""

import math

from ngram_lm.comparing.ranking import HEADINGS, SIGNIFICANCE, Comparison, Result
from ngram_lm.reports.rendering import render

_CLOSE = 1.75  # The close-up shows perplexities up to this many times the best.


def comparison_table(comparison: Comparison) -> str:
    return render("notebook.html", comparison=comparison, headings=HEADINGS)


def comparison_page(comparison: Comparison) -> str:
    from ngram_lm.reports import plots  # matplotlib is slow to import, and the table needs none.

    best = comparison.best
    finite = [each for each in comparison if math.isfinite(each.perplexity_excluding_oov)]
    limit = _CLOSE * best.perplexity_excluding_oov
    close = [each for each in finite if each.perplexity_excluding_oov <= limit]
    figures = {"matches": plots.matched_lengths(comparison)}
    if finite:
        figures["overview"] = plots.perplexity_by_order(finite)
    if 1 < len(close) < len(finite):
        figures["close_up"] = plots.perplexity_by_order(close)
    return render(
        "comparison.html",
        comparison=comparison,
        headings=HEADINGS,
        best=best,
        finite=finite,
        smaller=_smallest_as_good(best, finite),
        significance=SIGNIFICANCE,
        close=_CLOSE,
        plots={name: plots.inline_svg(figure, name) for name, figure in figures.items()},
    )


def _smallest_as_good(best: Result, results: list[Result]) -> Result | None:
    """Of models with equally many n-grams, the one that ranks higher."""
    as_good = [
        each for each in results if each.p_value >= SIGNIFICANCE and each.ngrams < best.ngrams
    ]
    return min(as_good, key=lambda each: each.ngrams, default=None)
