"""The parts of an ensemble: what each gives a word, and what the gate may know of the history."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.kernels import F32, F64, U32, Out, kernel
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.ensemble.cache import CACHED_CLASS_MODELS, CONTEXT_LENGTHS, Recalled
from ngram_lm.scoring.ensemble.counter import HALF_LIVES
from ngram_lm.scoring.matching import match_sentences
from ngram_lm.scoring.predictor import Predictor
from ngram_lm.storage.base import Storage
from ngram_lm.storage.ensemble.parts import Parts
from ngram_lm.text.lexicon import BOS, EOS

_Columns = TypeVar("_Columns", "Predictions", Recalled)

WORD_PARTS = 2  # The word model is its unigrams, and all that its longer n-grams add to them.

_FAINT = np.float32(0.01)  # A context that the cache has met less than this counts for little.
_LEAST_LOG10_BACKOFF = -10.0
_LN_10 = math.log(10)


class Predictions(NamedTuple):
    """What the n-gram models say. The last axis of each array runs over tokens."""

    previous: U32  # The token before, and the one before that.
    log10_backoffs: F32  # For each model, the product of the weights of all the token's contexts.
    unigram_share: F32  # Of the word model's mass.
    words: U32
    word_probs: F32  # p(w|h) in the word model, in its two parts.
    class_probs: F32  # p(class of w | classes of h), in each class model.


class Terms(NamedTuple):
    """By part and token. Part k gives the token `probs[k] / masses[k]`.

    A part with no mass has nothing to say there, and so it gets no weight.
    """

    masses: F32
    probs: F32


def columns(arrays: _Columns, chosen: Any) -> _Columns:
    """The same for only some of the tokens."""
    kept: list[Any] = [array[..., chosen] for array in arrays]
    return type(arrays)(*kept)


class PartScorer:
    """Without a gate, so that one can be fitted to it."""

    def __init__(self, parts: Parts[Storage]) -> None:
        self.parts, self.models = parts, [parts.word_model, *parts.class_models]
        self._cached_models = min(len(parts.class_models), CACHED_CLASS_MODELS) * parts.has_cache

    @cached_property
    def names(self) -> list[str]:
        classes = [f"{len(model.vocabulary)} classes" for model in self.parts.class_models]
        caches = [f"{length + 1}-gram cache" for length in CONTEXT_LENGTHS] * self.parts.has_cache
        caches += [f"cache within {name}" for name in classes[: self._cached_models]]
        fading = [f"{name}, half-life {life}" for name in caches for life in HALF_LIVES]
        return ["word n-grams", "word unigrams", *classes, *fading]

    @property
    def feature_count(self) -> int:
        cached = len(CONTEXT_LENGTHS) * (len(HALF_LIVES) + 1)
        return 4 + len(self.models) + cached * self.parts.has_cache

    @cached_property
    def _unigrams(self) -> F64:
        return Predictor(self.parts.word_model).unigrams.probs

    @cached_property
    def _log_counts(self) -> F32:
        return np.log1p(self.parts.frequencies)

    @cached_property
    def _emissions(self) -> F32:
        """p(w | class of w). The words that never occurred share a count of 1."""
        frequencies, classes = self.parts.frequencies, self.parts.classes
        counts = np.maximum(frequencies, 1 / max(int((frequencies == 0).sum()), 1))
        shares = [counts / np.bincount(each, counts)[each] for each in classes]
        return np.array(shares, np.float32).reshape(classes.shape)

    def predict(self, tokens: U32) -> tuple[Predictions, U32]:
        """For each token of some sentences; and the order that the word model matched."""
        log10_backoffs = np.empty((len(self.models), len(tokens)), np.float32)
        class_probs, weights = np.empty_like(log10_backoffs[1:]), np.empty(len(tokens))
        for i, (model, classes) in enumerate(zip(self.models[1:], self.parts.classes)):
            matches = match_sentences(model.lookups, take(classes, tokens), True, weights)
            _narrow(weights, _LEAST_LOG10_BACKOFF, log10_backoffs[i + 1])
            _narrow(matches.log10_probs, -math.inf, class_probs[i])
        np.exp(np.multiply(class_probs, _LN_10, class_probs), class_probs)
        words = match_sentences(self.models[0].lookups, tokens, True, weights)
        _narrow(weights, _LEAST_LOG10_BACKOFF, log10_backoffs[0])
        share = _from_log10(weights) * self.parts.interpolates
        word_probs = self.split(_from_log10(words.log10_probs), share, tokens)
        previous = np.array([np.roll(tokens, 1), np.roll(tokens, 2)])
        np.copyto(previous[1], previous[0], where=(previous[0] == BOS) | (previous[0] == EOS))
        history = previous, log10_backoffs, share.astype(np.float32)
        return Predictions(*history, tokens, word_probs, class_probs), words.orders

    def split(self, probs: F64, unigram_share: Any, words: U32) -> F32:
        """The word model's two parts. The gate can then put the other models in place of one."""
        unigram = unigram_share * self._unigrams.take(words)
        longer = np.where(probs > unigram * (1 + 1e-5), probs - unigram, 0)
        return np.array([longer, unigram], np.float32)

    def features(self, predictions: Predictions, recalled: Recalled | None) -> F32:
        """By feature and token. None of them depends on the token itself, or on a later one."""
        previous = predictions.previous
        rows = [previous == BOS, self._log_counts.take(previous), predictions.log10_backoffs]
        if recalled is not None:
            rows += list(np.log(recalled.contexts + _FAINT))
        return np.concatenate(rows, dtype=np.float32)

    def terms(self, predictions: Predictions, recalled: Recalled | None) -> Terms:
        words, class_probs = predictions.words, predictions.class_probs
        share, emissions = predictions.unigram_share, take_columns(self._emissions, words)
        masses = np.ones((len(self.names), len(share)), np.float32)
        masses[:WORD_PARTS] = 1 - share, share
        probs = [predictions.word_probs, class_probs * emissions]
        if recalled is not None:
            totals = recalled.contexts[:, :-1]
            first, scale = WORD_PARTS + len(class_probs), 1 / (totals + _FAINT)
            masses[first:][: totals[..., 0].size] = np.concatenate(totals * scale)
            probs += list(recalled.ngrams * scale)
            # The corpus's own frequency of the word in its class is a prior, with a weight of 1.
            for class_prob, emission, total in zip(class_probs, emissions, recalled.classes):
                probs.append(class_prob * (recalled.ngrams[0] + emission) / (total + 1))
        return Terms(masses, np.concatenate(probs))


def take_columns(matrix: F32, columns: U32) -> F32:
    """`matrix[:, columns]`, which numpy copies one number at a time."""
    taken = np.empty((len(matrix), len(columns)), np.float32)
    _take_columns(matrix.ravel(), matrix.shape[1], columns.ravel(), taken.ravel())
    return taken


@kernel
def _take_columns(matrix: F32, width: int, columns: U32, taken: Out[F32]) -> None:
    for row in range(len(matrix) // width):
        source, target = matrix[row * width :], taken[row * len(columns) :]
        for i in range(len(columns)):
            target[i] = source[columns[i]]


@kernel
def _narrow(log10_values: F64, least: float, narrowed: Out[F32]) -> None:
    """To float32, from `least` to 0, whatever a damaged file holds."""
    for i in range(len(log10_values)):
        value = log10_values[i]
        narrowed[i] = min(value, 0.0) if value > least else least


def _from_log10(values: F64) -> F64:
    """At most 1, whatever a damaged file holds."""
    return np.exp(np.fmin(values, 0) * _LN_10)
