"""Modified Kneser-Ney, with each n-gram's kept and released mass rescaled by a small network."""

from ngram_lm.smoothing.learned.method import Learned
from ngram_lm.smoothing.learned.training import Hyperparameters

__all__ = ["Hyperparameters", "Learned"]
