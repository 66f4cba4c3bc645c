"""The page on which a threshold is chosen: a histogram, and sample records at each level."""

import math
from typing import Any

import numpy as np

from ngram_lm.applications.filtering.choosing import Chooser, as_bound, as_perplexity
from ngram_lm.evaluation.reports import plots
from ngram_lm.evaluation.reports.rendering import render

_LEVELS = 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
_DRAWN = 0.001, 0.999
_BINS = 40
_WIDEST = 30  # The log10 of the highest perplexity that is drawn.


def filter_page(chooser: Chooser, quantity: str, has_rule: bool) -> str:
    """`quantity` is what the records were ranked by."""
    models = [
        x
        for x in sorted(chooser.rankings)
        if chooser.models[x] in chooser.report.quantiles_by_model
    ]
    return render(
        "filtering.html",
        quantity=quantity,
        summary=has_rule and next(chooser.report.lines()),
        sections=[_section(chooser, model, quantity) for model in models],
        bound=lambda value: as_bound(as_perplexity(value)),
    )


def _section(chooser: Chooser, model: int, quantity: str) -> dict[str, Any]:
    ranking = chooser.rankings[model]
    values = ranking.quantiles([*_DRAWN, *_LEVELS])
    low, high = np.clip([values[share] for share in _DRAWN], -_WIDEST, _WIDEST)
    edges = np.linspace(low - 0.01, high + 0.01, _BINS + 1)
    counts = ranking.histogram(np.array([-math.inf, *edges[1:-1], math.inf]))
    marks = [as_perplexity(x) for x in chooser.thresholds(model) if edges[0] < x < edges[-1]]
    return {
        "name": chooser.models[model],
        "records": int(counts.sum()),
        "svg": plots.inline_svg(
            plots.histogram(counts, 10**edges, marks, quantity), f"model{model}"
        ),
        "levels": [(x, values[x], chooser.samples.near(model, values[x])) for x in _LEVELS],
    }
