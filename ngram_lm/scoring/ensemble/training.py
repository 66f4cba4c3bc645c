"""From a corpus to an ensemble: cluster the words, estimate the parts and fit the gate."""

from dataclasses import replace

import numpy as np

from ngram_lm.errors import no_warnings, warn
from ngram_lm.runtime.kernels import U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.ensemble.class_models import (
    cluster,
    damped_frequencies,
    estimate_class_models,
    refine,
)
from ngram_lm.scoring.ensemble.fitting import Fit, Fitter
from ngram_lm.scoring.ensemble.held_out import HeldOutText, read_dev, set_aside
from ngram_lm.storage.ensemble.parts import Contents, EnsembleTables, Parts
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.options import CountOptions
from ngram_lm.training.smoothing.estimation import Estimator
from ngram_lm.training.smoothing.smoother import Smoother


class EnsembleTrainer:
    """It reads the `--dev` text once, and can then train on the corpus or on a part of it."""

    def __init__(self, corpus: Corpus, counting: CountOptions, workspace: Workspace) -> None:
        self.dev = None if counting.dev is None else read_dev(counting.dev, corpus, counting.text)
        self._counting, self._workspace = replace(counting, dev=None), workspace

    def train(self, corpus: Corpus, smoother: Smoother, order: int) -> Contents:
        """Just the word model, if held-out text shows no gain from the other parts."""
        counting = replace(self._counting, order=order, prune=self._counting.thresholds[:order])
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
        self, corpus: Corpus, held_out: HeldOutText, counting: CountOptions, smoother: Smoother
    ) -> tuple[Parts[Tables], Fit | None]:
        workspace = self._workspace
        groups, classes = cluster(corpus, counting.classes, workspace)
        parts = self._estimate(corpus, classes, counting, smoother)
        stored = parts.converted(lambda tables: in_memory(pack(tables, workspace), workspace))
        return parts, Fitter(corpus, held_out, groups, counting.absent).fit(stored)

    def _fit_on_blocks(
        self, corpus: Corpus, counting: CountOptions, smoother: Smoother
    ) -> tuple[Parts[Tables], Fit | None]:
        """The gate is fitted to parts that have not seen the blocks, and then gets better ones."""
        rest, held_out = set_aside(corpus, counting)
        classes, fit = np.empty((0, len(corpus.vocabulary)), np.uint32), None
        if len(rest.tokens) and len(held_out.tokens):
            with no_warnings():  # The parts of the whole corpus will give them.
                parts, fit = self._fit(rest, held_out, counting, smoother)
            if fit and fit.has_classes:
                classes = refine(corpus, parts.classes, self._workspace)
            del parts, rest
        return self._estimate(corpus, classes, counting, smoother), fit

    def _estimate(
        self, corpus: Corpus, classes: U32, counting: CountOptions, smoother: Smoother
    ) -> Parts[Tables]:
        class_models = estimate_class_models(corpus, classes, counting, self._workspace)
        dev = None if self.dev is None else self.dev.tokens
        estimator = Estimator(smoother, replace(counting.count(corpus, self._workspace), dev=dev))
        rest = classes, damped_frequencies(corpus), counting.cache, smoother.interpolates
        return Parts(estimator.tables(), class_models, *rest)

    def _tell_what_is_left_out(self, fit: Fit | None) -> None:
        is_lost = {
            "word classes": self._counting.classes and not (fit and fit.has_classes),
            "cache": self._counting.cache and not (fit and fit.has_cache),
        }
        if lost := [name for name in is_lost if is_lost[name]]:
            text = "text held out of the corpus" if self.dev is None else "--dev text"
            warn(
                f"the model has no {' and no '.join(lost)}: the {text} shows no clear gain, or has"
                " too few new sentences to tell"
            )
