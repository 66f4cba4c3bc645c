"""Ranks finished models by bits per byte, which no vocabulary or tokenizer can flatter."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.evaluation.bootstrap import FEWEST_SENTENCES, p_value
from ngram_lm.evaluation.comparing.ranking import Comparison
from ngram_lm.evaluation.comparing.result import Measures, Result, add_up
from ngram_lm.evaluation.result import in_words
from ngram_lm.evaluation.tally import Blocks
from ngram_lm.runtime.kernels import F64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.passages import Scored, Scorer
from ngram_lm.scoring.scorer import scorer_for
from ngram_lm.storage.base import Storage
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, read


class _Trial(NamedTuple):
    """Models may split a line into different sentences, so the paired test goes by lines."""

    result: Result
    log10_probs: F64  # For each block of lines.
    sizes: F64  # In bytes.


def compare_models(
    models: Sequence[tuple[str, Storage]], test: Text, options: TextOptions, workspace: Workspace
) -> Comparison:
    scorers = [(name, scorer_for(storage, options, spell_oov=True)) for name, storage in models]
    if not (passages := list(read(test, options))):
        raise InputError(f"there are no words in the {option('test')} text")
    trials = [_try(name, scorer, passages, workspace) for name, scorer in scorers]
    trials.sort(key=lambda trial: trial.result.bits_per_byte)
    best, results = trials[0], [trial.result for trial in trials]
    if min(result.sentences for result in results) >= FEWEST_SENTENCES:
        results = [
            replace(result, p_value=p_value(log10_probs, best.log10_probs, sizes))
            for result, log10_probs, sizes in trials
        ]
    return Comparison(results, None, list(_notes(results)))


def _try(name: str, scorer: Scorer, passages: list[Passage], workspace: Workspace) -> _Trial:
    def measure(passage: Passage, scored: Scored) -> tuple[Measures, F64]:
        sizes = passage.row_bytes(scorer.settings.tokenizer)
        is_scored = (sizes > 1) | scorer.settings.keep_empty
        by_line = np.array([scored.totals().log10_prob, sizes])[:, is_scored]
        return Measures.of(scorer, passage, scored), by_line

    start, blocks, measures = time.perf_counter(), Blocks(figures=2), []
    for measured, by_line in scorer.stream(measure, passages, workspace):
        measures.append(measured)
        blocks.add(by_line)
    result, _ = add_up(scorer, measures, start)
    return _Trial(replace(result, model=name), *blocks.sums)


def _notes(results: list[Result]) -> Iterator[str]:
    if results[0].p_value is None:
        yield f"A test of significance needs {FEWEST_SENTENCES} lines or records of test text."
    for each in results:
        if each.zero_probability:
            yield f"{each.model} gives probability 0 to {each.zero_probability:,} of the tokens."
        elif each.ignored:
            yield f"The figure of {each.model} is too low: it ignores {in_words(each.ignored)}."
