"""Fits the network to held-out text, and checks that it beats Kneser-Ney on text it never saw."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.training.counting.counter import count_corpus
from ngram_lm.training.counting.folds import (
    FOLDS,
    MOST_HELD_OUT,
    clear_gain,
    predicted,
    reserve,
    split,
)
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.learned.batches import Batcher
from ngram_lm.training.smoothing.learned.features import INPUTS, Features
from ngram_lm.training.smoothing.learned.likelihood import Likelihood
from ngram_lm.training.smoothing.learned.network import Network

_STEPS = 200  # For each held-out text, as far as the batch sizes allow.
_SMALLEST_BATCH, _LARGEST_BATCH = 256, 2048
_RATE = 0.03
_DEV_RATE = 0.015
_MOST_RECOUNTED = 15_000_000  # Tokens, over all folds. A larger corpus gets a single fold.
_STRIDE = 7  # Between successive folds, so that a few of them are spread over the corpus.
_FEWEST_CHECKED = 500
_TRAINING_DRAWS, _CHECKING_DRAWS = 16, 256


@dataclass(frozen=True)
class Hyperparameters:
    """The choices that the ablation varies."""

    hidden: tuple[int, ...] = (32,)  # The widths of the hidden layers.
    folds: int = FOLDS  # At most.
    omitted: Collection[str] = ()  # Names of features.


class Trainer:
    def __init__(self, statistics: Statistics, hyperparameters: Hyperparameters) -> None:
        self.statistics, self.hyperparameters = statistics, hyperparameters
        self.tokens = statistics.corpus.tokens[:]
        self.network = Network(statistics.order, (INPUTS, *hyperparameters.hidden))
        self.random = np.random.default_rng(0)
        self.has_passed = False  # Whether it has clearly beaten Kneser-Ney.

    def train_on_folds(self) -> None:
        """Leave out a tenth of the corpus at a time, and predict it from the rest."""
        folds = range(min(max(_MOST_RECOUNTED // len(self.tokens), 1), self.hyperparameters.folds))
        for fold in self.statistics.workspace.shown(folds, folds, "learning discounts"):
            counted, held_out = split(self.tokens, _STRIDE * fold % FOLDS)
            if len(counted) and len(held_out):
                rates = _RATE * (1 - fold / len(folds)), _RATE * (1 - (fold + 1) / len(folds))
                is_checked = fold == folds[-1] and self.statistics.dev is None
                features = self.features(self._recounted(counted))
                self._train(features, held_out, rates, is_checked)
                del features  # Before the next fold's are made.

    def train_on_dev(self, features: Features, dev: U32) -> None:
        self._train(features, dev, (_DEV_RATE, 0), is_checked=True)

    def features(self, statistics: Statistics) -> Features:
        return Features(statistics, self.hyperparameters.omitted)

    def _recounted(self, tokens: U32) -> Statistics:
        whole = self.statistics
        corpus, quiet = whole.corpus.with_tokens(tokens), replace(whole.workspace, progress=False)
        levels = count_corpus(corpus, whole.order, quiet)
        return Statistics(corpus, levels, whole.order, quiet, whole.prune)

    def _train(
        self, features: Features, held_out: U32, rates: tuple[float, float], is_checked: bool
    ) -> None:
        """One pass, while the learning rate falls from the first of the rates to the second."""
        batcher, counted = Batcher(features, held_out), features.statistics.corpus.tokens[:]
        trained = predicted(held_out, counted, self.statistics.corpus.absent)
        if is_checked:
            trained, checked = reserve(trained, held_out, counted)
        size = min(max(len(trained) // _STEPS, _SMALLEST_BATCH), _LARGEST_BATCH)
        parts = batcher.shuffled(trained, size, self.random)[: MOST_HELD_OUT // size]
        # One thread: the steps are so short that a second would mostly wait for the GIL.
        for part, rate in zip(parts, np.linspace(*rates, len(parts), endpoint=False).tolist()):
            batch = batcher.batch(_TRAINING_DRAWS, part)
            self.network.descend(Likelihood(self.network, batch).gradients(), rate)
        if is_checked and len(checked) >= _FEWEST_CHECKED:
            self.has_passed = clear_gain(*self._probs(batcher, checked)) > 0

    def _probs(self, batcher: Batcher, positions: I64) -> F64:
        """Two rows: the network's probabilities, and Kneser-Ney's."""
        networks = self.network, Network(self.statistics.order, (INPUTS,))
        parts = spans(len(positions), _LARGEST_BATCH)
        batches = (batcher.batch(_CHECKING_DRAWS, positions[span]) for span in parts)
        return np.hstack([[Likelihood(x, batch).probs for x in networks] for batch in batches])
