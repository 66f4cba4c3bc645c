"""What an ensemble's parts give each token, and what its gate may know of the history.

Tokens go through in tiles that stay in the processor's cache. A tile's arrays are rows, end to end,
with an entry for each token, so that the arithmetic runs in vectors.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.logarithms import LN_10, rough_exp, rough_log10
from ngram_lm.runtime.kernels import F32, F64, U32, routine
from ngram_lm.scoring.ensemble.cache import Cache, Recalled
from ngram_lm.scoring.ensemble.counter import HALF_LIVES, SUMS
from ngram_lm.scoring.members import Members
from ngram_lm.text.lexicon import BOS

TILE = 256
WORD_PARTS = 2  # The word model is its unigrams, and all that its longer n-grams add to them.
HISTORY_FEATURES = 4  # For each of the last two tokens: whether it is `<s>`, and its frequency.

_LIVES = len(HALF_LIVES)
_FAINT = np.float32(0.01)  # A context that the cache has met less than this counts for little.
_ONE = np.float32(1)
_LEAST_LOG10_BACKOFF, _LEAST_LOG10_PROB = -10.0, -300.0


class CompiledParts(NamedTuple):
    members: Members  # The word model, and then the class models.
    cache: Cache
    unigrams: F64
    log_counts: F32
    emissions: F32  # p(w | class of w), by class model and word.
    feature_count: int
    part_count: int
    reach: int  # Of the members.
    opener: int  # What `<s>` is read as. `</s>` is no context at all.
    has_eos: bool
    has_unk: bool  # Whether `<unk>` was a word of the corpus.
    interpolates: bool


class Tile(NamedTuple):
    # What the n-gram models and the cache say.
    words: U32
    previous: U32  # The token before, and the one before that.
    log10_probs: F64  # By member.
    log10_backoffs: F64  # By member, for all the token's contexts together.
    recalled: Recalled
    # What follows from that. Part k gives the token `probs[k] / masses[k]`. A part with no mass has
    # nothing to say there, and so it gets no weight.
    features: F32  # None of them depends on the token itself, or on a later one.
    masses: F32
    probs: F32


@routine
def tile_cells(parts: CompiledParts, size: int) -> int:
    counted = SUMS * (len(parts.cache.lengths) + parts.cache.class_models())
    return size * (
        4 * parts.members.size + 3 + counted + parts.feature_count + 2 * parts.part_count
    )


@routine
def tile_in(memory: U32, parts: CompiledParts, size: int) -> Tile:
    by_member, floats = parts.members.size * size, memory.view(np.float32)
    doubles = memory[: 4 * by_member].view(np.float64)
    words = 4 * by_member
    features = words + 3 * size
    masses = features + parts.feature_count * size
    probs = masses + parts.part_count * size
    ngrams = probs + parts.part_count * size
    classes = ngrams + SUMS * len(parts.cache.lengths) * size
    contexts = floats[features + HISTORY_FEATURES * size + by_member : masses]
    return Tile(
        memory[words : words + size],
        memory[words + size : features],
        doubles[:by_member],
        doubles[by_member:],
        Recalled(contexts, floats[ngrams:classes], floats[classes:]),
        floats[features:masses],
        floats[masses:probs],
        floats[probs:ngrams],
    )


@routine
def _bounded(log10_value: float, least: float) -> Any:
    """From `least` to 0, whatever a damaged file holds."""
    return min(log10_value, 0.0) if log10_value > least else least


@routine
def fill_in(parts: CompiledParts, tile: Tile) -> None:
    """The features, masses and probabilities, from the other fields."""
    size, features = len(tile.words), tile.features
    for i, token in enumerate(tile.previous):
        features[i], features[2 * size + i] = token == BOS, parts.log_counts[token]
    backoffs = features[HISTORY_FEATURES * size :]
    for i in range(len(tile.log10_backoffs)):
        backoffs[i] = _bounded(tile.log10_backoffs[i], _LEAST_LOG10_BACKOFF)
    tile.masses[:] = 1
    _split_word_model(parts, tile)
    log10_probs, class_probs = tile.log10_probs[size:], tile.probs[WORD_PARTS * size :]
    for i in range(len(log10_probs)):
        class_probs[i] = rough_exp(np.float32(_bounded(log10_probs[i], _LEAST_LOG10_PROB) * LN_10))
    _add_cache_parts(parts, tile)
    for model in range(parts.members.size - 1):
        emissions, probs = (
            parts.emissions[model * len(parts.unigrams) :],
            class_probs[model * size :],
        )
        for i in range(size):
            probs[i] *= emissions[tile.words[i]]


@routine
def _split_word_model(parts: CompiledParts, tile: Tile) -> None:
    """In two parts, so that the gate can put the other models in place of one."""
    size = len(tile.words)
    for i in range(size):
        prob = math.exp(LN_10 * _bounded(tile.log10_probs[i], _LEAST_LOG10_PROB))
        share = math.exp(LN_10 * _bounded(tile.log10_backoffs[i], _LEAST_LOG10_PROB))
        share *= parts.interpolates
        unigram = share * parts.unigrams[tile.words[i]]
        tile.masses[i], tile.masses[size + i] = _ONE - np.float32(share), share
        tile.probs[i] = prob - unigram if prob > unigram * (1 + 1e-5) else 0.0
        tile.probs[size + i] = unigram


@routine
def _add_cache_parts(parts: CompiledParts, tile: Tile) -> None:
    """The rows of the class models must still be p(class of w | classes of h)."""
    size, (contexts, ngrams, classes) = len(tile.words), tile.recalled
    at = (WORD_PARTS + parts.members.size - 1) * size
    for kind in range(len(parts.cache.lengths)):
        row, masses, probs = kind * SUMS * size, tile.masses[at:], tile.probs[at:]
        totals, counts = contexts[row:], ngrams[row:]
        for i in range(_LIVES * size):
            scale = _ONE / (totals[i] + _FAINT)
            masses[i], probs[i] = totals[i] * scale, counts[i] * scale
        at += _LIVES * size
    for model in range(parts.cache.class_models()):
        emissions = parts.emissions[model * len(parts.unigrams) :]
        class_probs = tile.probs[(WORD_PARTS + model) * size :]
        for life in range(_LIVES):
            counts, totals = ngrams[life * size :], classes[(model * SUMS + life) * size :]
            probs, at = tile.probs[at:], at + size
            # The corpus's own frequency of the word in its class is a prior, with a weight of 1.
            for i in range(size):
                prior = emissions[tile.words[i]]
                probs[i] = class_probs[i] * (counts[i] + prior) / (totals[i] + _ONE)
    for i in range(len(contexts)):
        contexts[i] = LN_10 * rough_log10(np.float64(contexts[i] + _FAINT))
