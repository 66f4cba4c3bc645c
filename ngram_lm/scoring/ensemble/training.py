"""From a corpus to an ensemble: cluster the words, estimate the parts and fit the gate."""

from dataclasses import replace
from typing import cast

import numpy as np

from ngram_lm.errors import no_warnings, warn
from ngram_lm.runtime.kernels import U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.compiled import WRITTEN_UNK, marks_of
from ngram_lm.scoring.ensemble.class_models import (
    cluster,
    damped_frequencies,
    estimate_class_models,
    refine,
)
from ngram_lm.scoring.ensemble.fitting import Fit, Fitter, GateText
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.ensemble.parts import Contents, EnsembleTables, Parts
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.folds import FOLDS, MOST_HELD_OUT, split, why_no_gain
from ngram_lm.training.counting.held_out import dev_passages
from ngram_lm.training.gathering import (
    absent_words,
    count_statistics,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing.estimation import Estimator
from ngram_lm.training.smoothing.smoother import Smoother


class EnsembleTrainer:
    """It reads the `--dev` text once, and can then train on the corpus or on a part of it."""

    def __init__(self, corpus: Corpus, counting: TrainOptions, workspace: Workspace) -> None:
        self.dev = None if counting.dev is None else _read_dev(counting.dev, corpus, counting.text)
        self._counting, self._workspace = replace(counting, dev=None), workspace

    def train(self, corpus: Corpus, smoother: Smoother, order: int) -> Contents:
        """Just the word model, if held-out text shows no gain from the other parts."""
        counting = self._counting.up_to(order)
        if self.dev is not None:
            parts, fit = self._fit(corpus, self.dev, counting, smoother)
        else:
            parts, fit = self._fit_on_blocks(corpus, counting, smoother)
        self._tell_what_is_left_out(fit)
        if fit is None:
            return parts.word_model
        parts = replace(
            parts if fit.has_classes else parts.without_classes(), has_cache=fit.has_cache
        )
        return EnsembleTables(parts, fit.gate, parts.word_model.description)

    def _fit(
        self, corpus: Corpus, held_out: GateText, counting: TrainOptions, smoother: Smoother
    ) -> tuple[Parts[Tables], Fit | None]:
        workspace = self._workspace
        groups, classes = cluster(corpus, counting.classes, workspace)
        parts = self._estimate(corpus, classes, counting, smoother)
        stored = parts.converted(lambda tables: in_memory(pack(tables, workspace), workspace))
        fitter = Fitter(corpus, held_out, groups, absent_words(counting))
        return parts, fitter.fit(cast(Parts[NgramStorage], stored))

    def _fit_on_blocks(
        self, corpus: Corpus, counting: TrainOptions, smoother: Smoother
    ) -> tuple[Parts[Tables], Fit | None]:
        """The gate is fitted to parts that have not seen the blocks, and then gets better ones."""
        rest, held_out = _set_aside(corpus)
        classes, fit = np.empty((0, len(corpus.vocabulary)), np.uint32), None
        if len(rest.tokens) and len(held_out.tokens):
            with no_warnings():  # The parts of the whole corpus will give them.
                parts, fit = self._fit(rest, held_out, counting, smoother)
            if fit and fit.has_classes:
                classes = refine(corpus, parts.classes, self._workspace)
            del parts, rest
        return self._estimate(corpus, classes, counting, smoother), fit

    def _estimate(
        self, corpus: Corpus, classes: U32, counting: TrainOptions, smoother: Smoother
    ) -> Parts[Tables]:
        class_models = estimate_class_models(corpus, classes, counting, self._workspace)
        dev = None if self.dev is None else self.dev.tokens
        estimator = Estimator(
            smoother, replace(count_statistics(counting, corpus, self._workspace), dev=dev)
        )
        rest = classes, damped_frequencies(corpus), counting.cache, smoother.interpolates
        return Parts(estimator.tables(), class_models, *rest)

    def _tell_what_is_left_out(self, fit: Fit | None) -> None:
        is_lost = {
            "word classes": self._counting.classes and not (fit and fit.has_classes),
            "cache": self._counting.cache and not (fit and fit.has_cache),
        }
        if lost := [name for name in is_lost if is_lost[name]]:
            warn(f"the model has no {' and no '.join(lost)}: {why_no_gain(self.dev is not None)}")


def _read_dev(dev: Text, corpus: Corpus, options: TextOptions) -> GateText:
    """Of a very long text, only the start is read."""
    passages, size = [], 0
    for passage, spans, framed in dev_passages(dev, options, corpus):
        starts = np.append(0, framed.row_ends)[list(passage.document_starts)]
        is_unk = marks_of(framed.tokens, framed.origins, spans.keys) == WRITTEN_UNK
        passages.append((framed.tokens, is_unk & (corpus.occurrences[UNK] > 0), size + starts))
        if (size := size + len(framed.tokens)) > MOST_HELD_OUT:
            break
    return GateText(*map(np.concatenate, zip(*passages)))


def _set_aside(corpus: Corpus) -> tuple[Corpus, GateText]:
    """The corpus without a fold, and that fold. In a limited vocabulary, `<unk>` is no word."""
    counted, tokens = split(corpus.tokens[:], FOLDS // 2)
    rest, tokens = corpus.with_tokens(counted), tokens[:MOST_HELD_OUT]
    is_unk_word = (tokens == UNK) & (rest.occurrences[UNK] > 0) & (not corpus.is_limited)
    known = np.where(rest.occurrences[tokens], tokens, np.uint32(UNK))
    return rest, GateText(known, is_unk_word, np.zeros(1, np.int64))
