"""The held-out tokens that a network is trained on, those that it is checked on, and the check."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ngram_lm.errors import option
from ngram_lm.runtime.kernels import F64, I64, U32, Bools
from ngram_lm.text.lexicon import BOS, UNK

FOLDS = 10
MOST_HELD_OUT = 2_000_000  # Tokens of one text that are trained on.

_BLOCK = 100_000  # Tokens; a tenth of a corpus that is too small for ten such blocks.
_LARGE = 7_500_000  # Of a corpus with more tokens, a fold counts only half, to save time.
_MOST_CHECKED = 10_000
_TINY = 1e-30


def split(tokens: U32, fold: int) -> tuple[U32, U32]:
    """The tokens to count, and the tenth that is left out.

    That is whole sentences in long blocks: a document's n-grams must not help to predict its own.
    """
    starts = np.append(np.flatnonzero(tokens == BOS), len(tokens))
    blocks = FOLDS * max(len(tokens) // (FOLDS * _BLOCK), 1)
    turns = (starts[:-1] * blocks // len(tokens) - fold) % FOLDS  # Of each sentence; 0 is now.
    turns = np.repeat(turns.astype(np.int8), np.diff(starts))
    is_counted = abs(turns - 5) <= 2 if len(tokens) > _LARGE else turns > 0
    return tokens[is_counted], tokens[turns == 0]


def predicted(held_out: U32, counted: U32, absent: Sequence[int] = ()) -> I64:
    """The positions to predict: all but `<s>`, the absent words, and any surplus of `<unk>`.

    A text with more unknown words than the corpus leads one to expect would teach the network to
    favour `<unk>`. The expected share is that of `<unk>` and of the words that occur once.
    """
    counts = np.bincount(counted)
    expected = len(held_out) * (counts[UNK] + np.count_nonzero(counts == 1)) // len(counted)
    unknown = np.random.default_rng(0).permutation(np.flatnonzero(held_out == UNK))
    chosen = ~np.isin(held_out, [BOS, *absent])
    chosen[unknown[expected:]] = False
    return np.flatnonzero(chosen)


def reserve(positions: I64, held_out: U32, counted: U32) -> tuple[I64, I64]:
    """The positions to train on, and those kept for the check.

    The check skips sentences that were counted too, since to recall them proves nothing.
    """
    cut = max(len(positions) // 2, len(positions) - _MOST_CHECKED)
    return positions[:cut], positions[cut:][_is_new(held_out, counted)[positions[cut:]]]


def clear_gain(probs: F64, others: F64, errors: int = 2) -> float:
    """The mean gain in ln p over the other probabilities, less so many standard errors."""
    gains = np.log(probs + _TINY) - np.log(others + _TINY)
    return float(gains.mean() - errors * gains.std() / len(gains) ** 0.5)


def why_no_gain(has_dev: bool) -> str:
    text = f"{option('dev')} text" if has_dev else "text held out of the corpus"
    return f"the {text} shows no clear gain, or has too few new sentences to tell"


def _is_new(held_out: U32, counted: U32) -> Bools:
    """For each held-out token, whether its sentence is missing from the counted text."""
    sentences = list(_sentences(held_out))
    new = set(sentences).difference(_sentences(counted))
    return np.array([each in new for each in sentences])[np.cumsum(held_out == BOS) - 1]


def _sentences(tokens: U32) -> Iterator[bytes]:
    bounds = [*np.flatnonzero(tokens == BOS).tolist(), len(tokens)]
    return (tokens[start:stop].tobytes() for start, stop in pairwise(bounds))
