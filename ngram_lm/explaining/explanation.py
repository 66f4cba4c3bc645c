"""What `explain` returns: the steps of a sentence's score, as rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import overload

import numpy as np

from ngram_lm.counting.statistics import Statistics
from ngram_lm.explaining.counted import Counted
from ngram_lm.explaining.steps import Step, Trace, traces
from ngram_lm.querying.scoring import Scored, Scorer
from ngram_lm.querying.spelling import SpellingScorer
from ngram_lm.reading.reader import Sentence, batches
from ngram_lm.reports.alignment import aligned
from ngram_lm.text.lexicon import UNK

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
        from ngram_lm.reports.rendering import render

        return render("notebook.html", rows=self.rows(), notes=[], command=None)


def _cell(name: str, value: object) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.6f}" if name == "log10" else f"{value:.4g}"
    return "" if value is None else str(value)


def explain(scorer: Scorer, sentence: Sentence, counts: Statistics | None) -> Explanation:
    steps_of = Trace.steps if counts is None else Counted(scorer.storage, counts).steps
    by_token = steps_by_token(scorer, scorer(next(batches([sentence]))), steps_of=steps_of)
    return Explanation([step for steps in by_token for step in steps])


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
        if spelling:
            steps.append(Step(trace.position, trace.token, "", "spelling", spelling, 10**score))
        yield steps
