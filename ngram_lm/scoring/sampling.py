"""How a word is drawn from a distribution."""

import random
import sys
from dataclasses import dataclass

import numpy as np

from ngram_lm.errors import OptionError, option, real_number, whole_number
from ngram_lm.runtime.arrays.largest import is_among_largest, largest
from ngram_lm.runtime.kernels import F64, I64
from ngram_lm.text.lexicon import EOS, UNK


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        real_number(self.temperature, option("temperature"), 0, sys.float_info.max)
        if self.top_k is not None:
            object.__setattr__(self, "top_k", whole_number(self.top_k, option("top_k"), 1))
        if self.top_p is not None and not real_number(self.top_p, option("top_p"), 0, 1):
            raise OptionError(f"{option('top_p')} must be above 0")

    def reshape(self, probs: F64) -> tuple[I64, F64]:
        """The words that may be drawn and their weights: temperature, then top-k, then top-p."""
        k = self.top_k if self.temperature else 1
        words = np.arange(len(probs)) if k is None else largest(probs, k)
        weights = probs[words] / probs.max()
        if self.temperature not in (0, 1):
            weights **= 1 / self.temperature
        if self.top_p is not None:
            # Words this light cannot be in the nucleus, which spares sorting most of them.
            total = weights.sum()
            heavy = np.flatnonzero(weights >= (1 - self.top_p) * total / len(weights))
            mass = np.cumsum(np.sort(weights[heavy])[::-1])
            size = int(np.searchsorted(mass, self.top_p * total)) + 1
            nucleus = heavy[is_among_largest(weights[heavy], size)]
            words, weights = words[nucleus], weights[nucleus]
        return words, weights

    def candidates(self, probs: F64) -> tuple[I64, F64]:
        """The same without `<unk>`, whose probability is set to 0."""
        probs[UNK] = 0
        return self.reshape(probs) if probs.any() else (np.array([EOS]), np.ones(1))

    def draw(self, probs: F64, rng: random.Random) -> int:
        words, weights = self.candidates(probs)
        return words.item(pick(np.cumsum(weights), rng))


def pick(cumulative: F64, rng: random.Random) -> int:
    return int(cumulative.searchsorted(rng.random() * cumulative.item(-1), "right"))
