"""Scored text as a page, each token shaded by its surprisal."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from ngram_lm.errors import warn
from ngram_lm.querying.sentence import TokenScore
from ngram_lm.reports.rendering import render

MOST_TOKENS = 100_000
# The bits at which each shade after the first begins. They are fixed, so that pages compare.
_STEPS = (2, 4, 6, 8, 10, 12, 14, 16, math.inf)


class _Line(NamedTuple):
    number: int
    perplexity: float  # Of the whole line, even if the page ends inside it.
    tokens: list[TokenScore]


class ScorePage:
    """Collects lines until it holds MOST_TOKENS. Blank lines are left out."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.is_cut = False
        self._sources: dict[str, list[_Line]] = {}
        self._tokens = 0

    def add(self, source: str, lines: Sequence[int], rows: list[list[TokenScore]]) -> None:
        for number, row in zip(lines, rows):
            if self.is_cut:
                return
            if shown := row[: MOST_TOKENS - self._tokens]:
                self._sources.setdefault(source, []).append(_Line(number, _perplexity(row), shown))
                self._tokens += len(shown)
            if len(shown) < len(row):
                self.is_cut = True
                warn(f"the report shows only the first {MOST_TOKENS:,} tokens")

    def to_html(self) -> str:
        lines = [line for lines in self._sources.values() for line in lines]
        return render(
            "scores.html",
            title=self.title,
            sources=self._sources,
            lines=len(lines),
            tokens=self._tokens,
            oov=sum(score.oov for line in lines for score in line.tokens),
            is_cut=self.is_cut,
            steps=_STEPS,
            shade=lambda score: bisect_right(_STEPS, score.surprisal),
            figures=_figures,
        )


def _perplexity(row: list[TokenScore]) -> float:
    bits = sum(score.surprisal for score in row) / len(row)
    return 2**bits if bits < 1024 else math.inf


def _figures(score: TokenScore) -> str:
    match = "OOV: scored as any unknown word" if score.oov else f"{score.order}-gram matched"
    if score.surprisal == math.inf:
        return f"∞ bits · p = 0{' · OOV' * score.oov}"
    return f"{score.surprisal:.2f} bits · p = {10**score.log10_prob:.3g} · {match}"
