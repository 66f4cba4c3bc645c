"""Witten-Bell: p(w|h) = (c(hw) + T(h) p(w|h')) / (C(h) + T(h))."""

from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.smoother import Smoother


class WittenBell(Smoother):
    def estimate(self, block: Block) -> Estimate:
        return block.interpolate(block.counts + 1.0, released=1)
