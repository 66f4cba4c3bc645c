"""What `explain` returns: the steps of a sentence's score, as rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, overload

import numpy as np

from ngram_lm.evaluation.explaining.counted import Counted, smoother_of
from ngram_lm.evaluation.explaining.weighted_sum import WeightedSum
from ngram_lm.evaluation.reports.alignment import aligned
from ngram_lm.scoring.passages import Scored, Scorer
from ngram_lm.scoring.steps import Place, Step, StepsOf, Trace
from ngram_lm.text.lexicon import BOS, EOS, UNK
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

    def rows(self, rounded: bool = True) -> list[dict[str, Any]]:
        """The table, where each step is followed by its details. Rounded cells are text."""
        columns = self.columns
        rows = [{x: getattr(step, x) for x in columns} for step in self._with_details]
        return [{x: _cell(x, row[x]) for x in row} for row in rows] if rounded else rows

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
    counted = None if counts is None else Counted(scorer.model, counts)
    smoother = smoother_of(scorer.storage)
    steps_of = counted.steps if counted else Trace.steps
    if smoother and isinstance(smoother.given, tuple):
        steps_of = WeightedSum(scorer.storage, smoother.given, counted).steps
    scored = scorer(next(batches([sentence])))
    return Explanation([x for steps in steps_by_token(scorer, scored, steps_of) for x in steps])


def steps_by_token(
    scorer: Scorer, scored: Scored, steps_of: StepsOf = Trace.steps, end: int | None = None
) -> list[list[Step]]:
    """For each predicted token before `end`, the model's steps, and then its spelling."""
    tokens, origins = scored.framed.tokens[:end], scored.framed.origins
    if not (places := list(_places(scorer, scored, len(tokens)))):
        return []
    run, spellings = scored.run, np.zeros(len(tokens))
    steps = scorer.model.steps(
        run.part(run.first, run.first + len(tokens), run.first), places, steps_of
    )
    scorer.add_spellings(scored.spans, tokens, origins, spellings)
    for own, (number, position, token, _) in zip(steps, places):
        if spelling := spellings.item(number):
            probability = 10 ** scored.log10_probs.item(number)
            own.append(Step(position, token, "", "spelling", spelling, probability))
    return steps


def _places(scorer: Scorer, scored: Scored, count: int) -> Iterator[Place]:
    written, position, words = scorer.settings.tokenizer.segmenter.written, 0, list[str]()
    for number, word in enumerate(scored.framed.tokens[:count].tolist()):
        if word == BOS:
            words = ["<s>"] * scorer.settings.bos
        elif scored.predicted[number]:
            token = "</s>" if word == EOS else scored.spans.token(scored.framed.origins[number])
            position, words = position + 1, [*words, "<unk>" if word == UNK else token]
            words = words[-scorer.storage.order :]
            yield Place(number, position, written(token), words)
