"""Error rates, and the weights that make them smallest."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from ngram_lm.errors import InputError
from ngram_lm.text.tokenizing.unicode import lower, normalize

_STEPS = (0.4, 2.0), (0.2, 1.0), (0.1, 0.5)  # Of alpha and beta.
_MOST_ALPHA, _MOST_BETA = 3, 10


class Errors(NamedTuple):
    """Substitutions, insertions and deletions, and the lengths of the references."""

    word_errors: int
    character_errors: int
    words: int
    characters: int

    @property
    def word_error_rate(self) -> float:
        return self.word_errors / self.words

    @property
    def character_error_rate(self) -> float:
        return self.character_errors / self.characters

    @classmethod
    def of(cls, texts: Sequence[str], references: Sequence[str], is_unspaced: bool) -> "Errors":
        """Case is ignored. Spaces count as characters, unless the script has none."""
        gap, totals = "" if is_unspaced else " ", [0, 0, 0, 0]
        for pair in zip(texts, references, strict=True):
            found, right = (lower(normalize(text)).split() for text in pair)
            totals[0] += Levenshtein.distance(found, right)
            totals[1] += Levenshtein.distance(gap.join(found), gap.join(right))
            totals[2] += len(right)
            totals[3] += len(gap.join(right))
        if not totals[2]:
            raise InputError("the references hold no words")
        return cls(*totals)


def best_weights(
    cost: Callable[[float, float], tuple[int, ...]], alpha: float, beta: float
) -> tuple[float, float]:
    """Move to the best of eight neighbours until none is better, then halve the steps.

    The diagonals matter: a heavier model drops words, and a higher beta brings them back.
    """
    cost = cache(cost)
    for alpha_step, beta_step in _STEPS:
        while True:
            around = [
                (round(alpha + i * alpha_step, 6), round(beta + j * beta_step, 6))
                for i in (0, -1, 1)
                for j in (0, -1, 1)
            ]
            allowed = [
                (a, b) for a, b in around[1:] if 0 <= a <= _MOST_ALPHA and abs(b) <= _MOST_BETA
            ]
            best = min([(alpha, beta), *allowed], key=lambda weights: cost(*weights))
            if best == (alpha, beta):
                break
            alpha, beta = best
    return alpha, beta
