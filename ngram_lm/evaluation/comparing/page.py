"""A comparison as a page to read."""

import math

from ngram_lm.evaluation.comparing.figures import CLOSE, TITLES, method_plots
from ngram_lm.evaluation.comparing.result import SIGNIFICANCE, Result
from ngram_lm.evaluation.comparing.table import as_rows, verdict
from ngram_lm.evaluation.reports import plots
from ngram_lm.evaluation.reports.rendering import render


def models_page(results: list[Result], notes: list[str]) -> str:
    finite = [each for each in results if math.isfinite(each.bits_per_byte)]
    return _render("models.html", results, finite, notes)


def methods_page(results: list[Result], notes: list[str], command: str) -> str:
    finite = [each for each in results if math.isfinite(each.perplexity_excluding_oov)]
    svgs = {
        name: plots.inline_svg(draw(None), name) for name, draw in method_plots(results).items()
    }
    shown = {"command": command, "plots": svgs, "titles": TITLES, "close": CLOSE}
    return _render("methods.html", results, finite, notes, **shown)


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
