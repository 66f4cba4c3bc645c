"""Stupid back-off (Brants et al. 2007), normalised so that its perplexity means something.

S(w|h) is c(hw)/C(h) if hw was seen and 0.4 S(w|h') if not, from add-one unigrams. Here
p(w|h) = S(w|h)/Z(h), and each order carries its sums Z up to the next.
"""

import numpy as np

from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.smoother import Smoother

_PENALTY = 0.4


class StupidBackoff(Smoother):
    interpolates = False

    def fit(self, statistics: Statistics) -> None:
        self.size = statistics.vocabulary_size

    def estimate(self, block: Block) -> Estimate:
        if block.normalizers is None:
            added = self.size / block.followers
            unigrams = block.interpolate(block.counts + added, released=added)
            return unigrams._replace(normalizers=np.ones(len(added)))
        sums = 1 + _PENALTY * block.normalizers * np.maximum(1 - block.total(block.lower), 0)
        return block.back_off(block.counts, block.total(block.counts) * sums)._replace(
            normalizers=sums
        )
