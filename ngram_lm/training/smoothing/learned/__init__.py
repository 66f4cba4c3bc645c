"""Modified Kneser-Ney, with each n-gram's kept and released mass rescaled by a small network."""

from ngram_lm.training.smoothing.learned.method import Learned
from ngram_lm.training.smoothing.learned.training import Hyperparameters

__all__ = ["Hyperparameters", "Learned"]
