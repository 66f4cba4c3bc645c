"""The smoother: an n-gram keeps (a - D(a)) f1 and releases D(a) f2, for learned f1 and f2."""

import numpy as np

from ngram_lm.errors import warn
from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.kernels import F32
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.training.counting.folds import why_no_gain
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.kneser_ney import ModifiedKneserNey
from ngram_lm.training.smoothing.learned.features import Features
from ngram_lm.training.smoothing.learned.likelihood import rescale
from ngram_lm.training.smoothing.learned.network import Network, whole_tiles
from ngram_lm.training.smoothing.learned.training import Hyperparameters, Trainer
from ngram_lm.training.smoothing.smoother import by_count

_ROWS = 1 << 13  # N-grams that pass through the network at a time.


class Learned(ModifiedKneserNey):
    uses_held_out = True
    needs_memory = True
    needs_text = True
    compared_by_default = False
    hyperparameters = Hyperparameters()
    has_fallen_back = False

    def __str__(self) -> str:
        return "modified-kneser-ney" if self.has_fallen_back else self.name

    def fit(self, statistics: Statistics) -> None:
        super().fit(statistics)
        self.factors: list[F32] = []  # For each order and n-gram, f1 and f2.
        trainer = Trainer(statistics, self.hyperparameters)
        trainer.train_on_folds()
        features = trainer.features(statistics)
        if statistics.dev is not None:
            trainer.train_on_dev(features, statistics.dev[:])
        self.has_fallen_back = not trainer.has_passed
        if trainer.has_passed:
            self.factors = [_factors(trainer.network, features, n) for n in statistics.orders]
        else:
            reason = why_no_gain(has_dev=statistics.dev is not None)
            warn(f"{self.name}: {reason}; using modified-kneser-ney")

    def estimate(self, block: Block) -> Estimate:
        if not self.factors:
            return super().estimate(block)
        discounts = by_count(self.discounts[block.order - 1], block.counts)
        factors = self.factors[block.order - 1][block.ngrams]
        masses = np.array([block.counts - discounts, discounts])
        kept, released = rescale(block.order, masses, factors)
        return block.interpolate(kept + released, released)


def _factors(network: Network, features: Features, order: int) -> F32:
    level = features.levels[order - 1]
    factors, contexts = np.empty((len(level), 2), np.float32), owners(level.starts[:])

    def fill(span: slice) -> None:
        ngrams = np.arange(span.start, span.stop, dtype=np.uint32)
        inputs = features.inputs(order, ngrams, contexts[span], whole_tiles(len(ngrams)))
        factors[span] = network.forward(order, inputs)[0][: len(ngrams)]

    features.statistics.workspace.run(fill, spans(len(level), _ROWS))
    return factors
