"""Scored text as a page. Each token is shaded by its surprisal, and shows its steps on request."""

import math
from bisect import bisect_right
from itertools import islice
from typing import NamedTuple

import numpy as np

from ngram_lm.errors import warn
from ngram_lm.evaluation.explaining.explanation import steps_by_token
from ngram_lm.evaluation.reports.rendering import render
from ngram_lm.evaluation.result import unit_of
from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10
from ngram_lm.scoring.passages import Scored, Scorer
from ngram_lm.scoring.steps import Step
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.passage import Passage

MOST_TOKENS = 100_000
# The bits at which each shade after the first begins. They are fixed, so that pages compare.
_SHADES = (2, 4, 6, 8, 10, 12, 14, 16, math.inf)


class _Token(NamedTuple):
    text: str
    shade: int
    oov: bool
    figures: list[str]  # The lines that appear when the reader points at it.


class _Line(NamedTuple):
    number: int
    perplexity: float  # Of the whole line, even if the page ends inside it.
    tokens: list[_Token]


class ScorePage:
    """Collects lines until it holds MOST_TOKENS. Blank lines are left out."""

    def __init__(self, title: str, scorer: Scorer) -> None:
        self.title, self._scorer = title, scorer
        self.is_cut = False
        self._sources: dict[str, list[_Line]] = {}
        self._tokens = 0

    def add(self, passage: Passage, scored: Scored) -> None:
        if self.is_cut:
            return
        totals, room = scored.totals(), MOST_TOKENS - self._tokens
        chosen = np.flatnonzero(scored.predicted)
        if len(chosen) > room:
            self.is_cut, chosen = True, chosen[:room]
            warn(f"the report shows only the first {MOST_TOKENS:,} tokens")
        self._tokens += len(chosen)
        steps = steps_by_token(self._scorer, scored, end=chosen.max(initial=-1) + 1)
        is_oov = scored.framed.tokens[chosen] == UNK
        tokens = map(_token, steps, scored.log10_probs[chosen].tolist(), is_oov.tolist())
        perplexities = totals.perplexity
        places = ((part.source, number) for part in passage.parts for number in part.lines)
        for (source, number), size, perplexity in zip(places, totals.tokens, perplexities.tolist()):
            if shown := list(islice(tokens, size)):
                self._sources.setdefault(source, []).append(_Line(number, perplexity, shown))

    def to_html(self) -> str:
        lines = [line for lines in self._sources.values() for line in lines]
        return render(
            "scores.html",
            title=self.title,
            unit=unit_of(self._scorer.settings.tokenizer),
            is_spelled=self._scorer.settings.spell_oov,
            sources=self._sources,
            lines=len(lines),
            tokens=self._tokens,
            oov=sum(token.oov for line in lines for token in line.tokens),
            is_cut=self.is_cut,
            shades=_SHADES,
        )


def _token(steps: list[Step], log10_prob: float, oov: bool) -> _Token:
    bits = 0 - log10_prob * BITS_PER_LOG10
    summary = f"{bits:.2f} bits · p = {10**log10_prob:.3g}".replace("inf", "∞") + " · OOV" * oov
    return _Token(steps[0].token, bisect_right(_SHADES, bits), oov, [summary, *map(_line, steps)])


def _line(step: Step) -> str:
    return f"× {10 ** (step.log10 or 0):.3g} {step.step}" + f": {step.ngram}" * bool(step.ngram)
