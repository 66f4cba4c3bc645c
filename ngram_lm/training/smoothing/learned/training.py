"""Fits the network to held-out text, and checks that it beats Kneser-Ney on text it never saw."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.training.counting.counter import count_corpus
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.learned.batches import Batcher
from ngram_lm.training.smoothing.learned.features import INPUTS, Features
from ngram_lm.training.smoothing.learned.folds import FOLDS, predicted, reserve, split
from ngram_lm.training.smoothing.learned.likelihood import Likelihood
from ngram_lm.training.smoothing.learned.network import Network

_STEPS = 200  # For each held-out text, as far as the batch sizes allow.
_SMALLEST_BATCH, _LARGEST_BATCH = 256, 2048
_RATE = 0.03
_DEV_RATE = 0.015
_MOST_RECOUNTED = 15_000_000  # Tokens, over all folds. A larger corpus gets a single fold.
_MOST_TRAINED = 2_000_000  # Tokens of one held-out text.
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
        self.statistics, self.hyperparameters, self.tokens = (
            statistics,
            hyperparameters,
            statistics.corpus.tokens[:],
        )
        self.network = Network(statistics.order, (INPUTS, *hyperparameters.hidden))
        self.random = np.random.default_rng(0)
        self.gains = np.zeros(0)  # In ln p over Kneser-Ney, for each token of the check.

    def train_on_folds(self) -> None:
        """Leave out a tenth of the corpus at a time, and predict it from the rest."""
        folds = range(min(max(_MOST_RECOUNTED // len(self.tokens), 1), self.hyperparameters.folds))
        for fold in self.statistics.workspace.shown(folds, folds, "learning discounts"):
            counted, held_out = split(self.tokens, _STRIDE * fold % FOLDS)
            if len(counted) and len(held_out):
                rates = _RATE * (1 - fold / len(folds)), _RATE * (1 - (fold + 1) / len(folds))
                is_checked = fold == folds[-1] and self.statistics.dev is None
                features = self.features(_recounted(self.statistics, counted))
                self._train(features, held_out, rates, is_checked)
                del features  # Before the next fold's are made.

    def train_on_dev(self, features: Features, dev: U32) -> None:
        self._train(features, dev, (_DEV_RATE, 0), is_checked=True)

    def features(self, statistics: Statistics) -> Features:
        return Features(statistics, self.hyperparameters.omitted)

    @property
    def has_passed(self) -> bool:
        """Whether the mean gain in the check was more than two standard errors."""
        if len(self.gains) < _FEWEST_CHECKED:
            return False
        return bool(self.gains.mean() > 2 * self.gains.std() / len(self.gains) ** 0.5)

    def _train(
        self, features: Features, held_out: U32, rates: tuple[float, float], is_checked: bool
    ) -> None:
        """One pass, while the learning rate falls from the first of the rates to the second."""
        batcher, counted = Batcher(features, held_out), features.statistics.corpus.tokens[:]
        trained = predicted(held_out, counted, self.statistics.corpus.absent)
        if is_checked:
            trained, checked = reserve(trained, held_out, counted)
        size = min(max(len(trained) // _STEPS, _SMALLEST_BATCH), _LARGEST_BATCH)
        parts = batcher.shuffled(trained, size, self.random)[: _MOST_TRAINED // size]
        # One thread: the steps are so short that a second would mostly wait for the GIL.
        for part, rate in zip(parts, np.linspace(*rates, len(parts), endpoint=False).tolist()):
            batch = batcher.batch(_TRAINING_DRAWS, part)
            self.network.descend(Likelihood(self.network, batch).gradients(), rate)
        if is_checked:
            self.gains = self._gains(batcher, checked)

    def _gains(self, batcher: Batcher, positions: I64) -> F64:
        untrained, gains = Network(self.statistics.order, (INPUTS,)), np.empty(len(positions))
        for span in spans(len(positions), _LARGEST_BATCH):
            batch = batcher.batch(_CHECKING_DRAWS, positions[span])
            ours, theirs = (Likelihood(each, batch).probs for each in (self.network, untrained))
            gains[span] = np.log(ours / theirs)
        return gains


def _recounted(whole: Statistics, tokens: U32) -> Statistics:
    """The statistics of a part of the corpus, over the whole vocabulary."""
    workspace = replace(whole.workspace, progress=False)
    occurrences = np.bincount(tokens, minlength=len(whole.corpus.vocabulary))
    corpus = replace(whole.corpus, tokens=tokens, occurrences=occurrences)
    levels = count_corpus(corpus, whole.order, workspace)
    return Statistics(corpus, levels, whole.order, workspace, whole.prune)
