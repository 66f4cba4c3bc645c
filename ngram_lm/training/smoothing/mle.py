"""Maximum likelihood: relative frequencies, and probability 0 for anything unseen."""

from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.smoother import Smoother


class MaximumLikelihood(Smoother):
    interpolates = False

    def estimate(self, block: Block) -> Estimate:
        return block.back_off(block.counts, block.total(block.counts))
