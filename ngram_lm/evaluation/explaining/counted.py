"""Adds the training counts to the steps, so that a reader can check a probability by hand."""

from dataclasses import replace
from typing import Any

import numpy as np

from ngram_lm.errors import InputError, OptionError, option, warn
from ngram_lm.runtime.kernels import U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.kinds import language_model
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.steps import Step, Trace
from ngram_lm.storage.base import Storage
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, read
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.lookup import Lookup
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.gathering import count_statistics
from ngram_lm.training.options import TrainOptions
from ngram_lm.training.smoothing import smoother_for
from ngram_lm.training.smoothing.smoother import Smoother

ROUNDING = 1e-5  # A share of a stored probability that is this small is only its rounding error.


def statistics_for(
    storage: Storage, counts: Any, corpus: Text | None, options: TextOptions, workspace: Workspace
) -> Statistics | None:
    """From a user's `Counts`, or from a text, if either was given."""
    if counts is None:
        return None if corpus is None else _count(storage, corpus, options, workspace)
    if corpus is not None or not hasattr(counts, "statistics"):
        raise OptionError("give either the result of count() as counts=, or the text as corpus=")
    return counts.statistics


def _count(storage: Storage, text: Text, options: TextOptions, workspace: Workspace) -> Statistics:
    """The counts of a text, with the model's tokenizer, vocabulary, markers and order."""
    vocabulary, description = storage.vocabulary, storage.description
    model, tokenizer = language_model(storage), options.applied_to(description.tokenizer)

    def frame(passage: Passage) -> U32:
        ids = model.word_ids(passage.spans(tokenizer))
        return Framed.of(ids, options.keep_empty_lines).tokens

    chunks = workspace.run(frame, read(text, options), "reading")
    if not any(map(len, chunks)):
        raise InputError(f"there are no words in the {option('corpus')} text")
    tokens = np.concatenate(chunks)
    occurrences = np.bincount(tokens, minlength=len(vocabulary))
    corpus = Corpus(vocabulary, tokenizer, tokens, occurrences)
    counting = TrainOptions(
        order=storage.order,
        closed_vocabulary=not description.lists_unk,
        bos=description.has_bos,
        eos=description.has_eos,
    )
    return count_statistics(counting, corpus, workspace)


class Counted:
    """Gives a token's steps with their counts. There is no code here for any one method."""

    def __init__(self, model: LanguageModel, statistics: Statistics) -> None:
        storage, vocabulary = model.storage, statistics.corpus.vocabulary
        if statistics.order < storage.order:
            raise OptionError(
                f"the counts go up to order {statistics.order}, but the model has {storage.order}"
            )
        if len(vocabulary) > len(storage.vocabulary):
            raise OptionError(
                "the counts have words that the model does not; count with the options that it was"
                f" trained with, or give the text itself as {option('corpus')}"
            )
        self._lookup, self._id_of = Lookup(statistics.up_to(storage.order)), vocabulary.id_of
        smoother = smoother_of(storage)
        self._is_adjusted = smoother is not None and smoother.adjusts_counts
        self._interpolates = smoother is not None and smoother.interpolates
        self._has_own_counts = smoother is not None
        self._uniform = uniform_probability(storage)
        # A word that never occurred has nothing but its share of what the unigrams passed on.
        self._unigrams_pass_on = None
        if storage.description.lists_unk and not self._lookup.count([UNK]):
            self._unigrams_pass_on = model.unigrams.item(UNK) / self._uniform

    def steps(self, trace: Trace) -> list[Step]:
        orders = range(len(trace.words), 0, -1)
        *backoffs, listed = (self._filled(x, trace, n) for x, n in zip(trace.steps(), orders))
        if trace.order > 1 and not listed.count and self._has_own_counts:
            warn("the model lists n-grams that these counts lack, so it was trained on other text")
        if not self._interpolates:
            return [*backoffs, listed]
        lower = [
            self._filled(trace.row(n, "lower"), trace, n) for n in range(trace.order - 1, 0, -1)
        ]
        if self._unigrams_pass_on is not None:
            lower.append(Step(trace.position, trace.token, "", "uniform", None, self._uniform))
        return [*backoffs, replace(listed, details=tuple(lower))]

    def with_counts(self, step: Step, trace: Trace, order: int) -> Step:
        ids, lookup = [self._id_of.get(word, -1) for word in trace.words[-order:]], self._lookup
        step = replace(step, count=lookup.count(ids), context_count=lookup.context_total(ids[:-1]))
        if self._is_adjusted:
            count, total = lookup.count(ids, True), lookup.context_total(ids[:-1], True)
            step = replace(step, adjusted_count=count, adjusted_context_count=total)
        return step

    def _filled(self, step: Step, trace: Trace, order: int) -> Step:
        step = self.with_counts(step, trace, order)
        passed_on, lower = self._unigrams_pass_on, self._uniform
        if order > 1:
            passed_on, lower = (
                10 ** trace.log10_backoffs[order - 1],
                10 ** trace.log10_probs[order - 2],
            )
        if not self._interpolates or passed_on is None:
            return step
        kept = step.probability - passed_on * lower
        return replace(
            step, kept=kept if kept > ROUNDING * step.probability else 0.0, passed_on=passed_on
        )


def uniform_probability(storage: Storage) -> float:
    return 1 / (storage.ngrams[0] - storage.description.has_bos)


def smoother_of(storage: Storage) -> Smoother | None:
    """None for a mixture, for a model that was pruned afterwards, and if the file does not say."""
    try:
        return smoother_for(storage.description.smoothing or "")
    except OptionError:
        return None
