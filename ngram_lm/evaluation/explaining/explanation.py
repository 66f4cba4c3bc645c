"""What `explain` returns: the steps of a sentence's score, as rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import overload

import numpy as np

from ngram_lm.evaluation.explaining.counted import Counted
from ngram_lm.evaluation.explaining.steps import Step, Trace, traces
from ngram_lm.evaluation.reports.alignment import aligned
from ngram_lm.runtime.kernels import F64
from ngram_lm.scoring.ensemble.scoring import EnsembleScorer
from ngram_lm.scoring.passages import Scored, Scorer
from ngram_lm.scoring.spelling import SpellingScorer
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.reader import Sentence, batches
from ngram_lm.training.counting.statistics import Statistics

_ALWAYS_SHOWN = "position", "token", "ngram", "step", "log10", "probability"


@dataclass(frozen=True, repr=False)
class Explanation(Sequence[Step]):
    """A token's steps add up to its score, and all of them to the sentence's."""

    steps: list[Step]

    def __len__(self) -> int:
        return len(self.steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self.steps[index]

    @property
    def _with_details(self) -> list[Step]:
        return [each for step in self.steps for each in (step, *step.details)]

    @property
    def columns(self) -> list[str]:
        used = {*_ALWAYS_SHOWN}.union(*(step.as_dict() for step in self._with_details))
        return [each.name for each in fields(Step) if each.name in used - {"details"}]

    def rows(self) -> list[dict[str, str]]:
        """The table as people read it, where each step is followed by its details."""
        columns = self.columns
        return [{x: _cell(x, getattr(step, x)) for x in columns} for step in self._with_details]

    def __repr__(self) -> str:
        return aligned(self.rows()).removesuffix("\n")

    def _repr_html_(self) -> str:
        from ngram_lm.evaluation.reports.rendering import render

        return render("notebook.html", rows=self.rows(), notes=[], command=None)


def _cell(name: str, value: object) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.6f}" if name == "log10" else f"{value:.4g}"
    return "" if value is None else str(value)


def explain(scorer: Scorer, sentence: Sentence, counts: Statistics | None) -> Explanation:
    steps_of = Trace.steps if counts is None else Counted(scorer.storage.word_model, counts).steps
    scored = scorer(next(batches([sentence])))
    steps = [x for steps in steps_by_token(scorer, scored, steps_of=steps_of) for x in steps]
    inner = scorer.inner if isinstance(scorer, SpellingScorer) else scorer
    if isinstance(inner, EnsembleScorer):
        parts, chosen = inner.parts(scored.spans), np.flatnonzero(scored.predicted)
        steps = [_with_parts(x, parts, chosen[x.position - 1]) for x in steps]
    return Explanation(steps)


def _with_parts(step: Step, parts: list[tuple[str, F64, F64]], token: int) -> Step:
    """A part that has no weight there is left out."""
    if step.step != "ensemble":
        return step
    details = (
        Step(step.position, step.token, "", name, None, probs.item(token), weight=weight)
        for name, weights, probs in parts
        if (weight := weights.item(token))
    )
    return replace(step, details=tuple(details))


def steps_by_token(
    scorer: Scorer,
    scored: Scored,
    span: slice = slice(None),
    steps_of: Callable[[Trace], list[Step]] = Trace.steps,
) -> Iterator[list[Step]]:
    """The back-off model's steps for each predicted token, then those of the scorers around it."""
    chosen = np.flatnonzero(scored.predicted[span])
    tokens, scores = scored.framed.tokens[span][chosen], scored.log10_probs[span][chosen]
    spellings = np.zeros(len(chosen))
    if isinstance(scorer, SpellingScorer) and (tokens == UNK).any():
        unknown = scored.spans[scored.framed.origins[span][chosen[tokens == UNK]]]
        spellings[tokens == UNK] = scorer.log10_probs(unknown)
    for trace, score, spelling in zip(
        traces(scorer, scored, span), scores.tolist(), spellings.tolist()
    ):
        steps = steps_of(trace)
        if scorer.storage is not scorer.storage.word_model:
            own, words = score - spelling, trace.log10_probs[trace.order - 1]
            words += sum(trace.log10_backoffs[trace.order : len(trace.words)])
            # Where the word model gives 0, its steps can be no terms of the score.
            if words == -math.inf:
                steps, words = [replace(step, log10=None) for step in steps], 0
            steps.append(Step(trace.position, trace.token, "", "ensemble", own - words, 10**own))
        if spelling:
            steps.append(Step(trace.position, trace.token, "", "spelling", spelling, 10**score))
        yield steps
