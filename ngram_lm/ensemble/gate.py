"""The gate: a small network that weighs the parts after each history, and how it is fitted."""

from typing import NamedTuple

import numpy as np

from ngram_lm.ensemble.mixture import WORD_PARTS, Terms
from ngram_lm.kernels import F32, U32
from ngram_lm.smoothing.learned.network import TILE, whole_tiles
from ngram_lm.storage.ensemble.parts import Gate

_HIDDEN = 32
_BOUND = 15  # On the logarithm of a part's odds.
_PASSES = 4
_BATCH = 512
_RATE, _DECAY = 0.02, 0.15
_MOMENTUM, _MEMORY = 0.9, 0.99
_LEAST_SPREAD = 0.2
_TINY = np.float32(1e-30)


class Examples(NamedTuple):
    """Held-out tokens. The last axis of each array runs over them."""

    previous: U32
    features: F32
    masses: F32
    probs: F32


def odds(gate: Gate, previous: U32, features: F32) -> F32:
    """By part and token. A part's weight is in proportion to its odds times its mass."""
    return _forward(gate, previous, features)[1]


def mixed(odds: F32, terms: Terms) -> F32:
    """Each token's probability."""
    return (odds * terms.probs).sum(axis=0) / (odds * terms.masses).sum(axis=0)


def _tiles(rows: F32) -> F32:
    """Products of one small shape round alike, wherever a token lies and on any thread."""
    return rows.reshape(len(rows), -1, TILE).swapaxes(0, 1)


def _forward(gate: Gate, previous: U32, features: F32) -> tuple[F32, F32]:
    """The hidden layer, by tile, token and unit; and the odds."""
    size, padded = len(previous), whole_tiles(len(previous))
    inputs = np.zeros((len(features), padded), np.float32)
    inputs[:, :size] = features
    hidden = _tiles(inputs).swapaxes(1, 2) @ gate.input_weights
    hidden.reshape(padded, -1)[:size] += gate.embeddings.take(gate.groups.take(previous), axis=0)
    np.maximum(hidden, 0, out=hidden)
    outputs = np.empty((len(gate.output_biases), padded), np.float32)
    np.matmul(gate.output_weights, hidden.swapaxes(1, 2), out=_tiles(outputs))
    outputs += gate.output_biases[:, None]
    return hidden, np.exp(outputs.clip(-_BOUND, _BOUND, outputs), outputs)[:, :size]


def fit(examples: Examples, groups: U32) -> Gate:
    """Maximum likelihood, by Adam with weight decay. It starts close to the word model alone."""
    random, parts = np.random.default_rng(0), len(examples.probs)
    mean = examples.features.mean(axis=1, keepdims=True)
    spread = np.maximum(examples.features.std(axis=1, keepdims=True), _LEAST_SPREAD)
    features = np.vstack([(examples.features - mean) / spread, np.ones_like(examples.probs[0])])
    gate = Gate(
        groups,
        np.zeros((int(groups.max()) + 1, _HIDDEN), np.float32),
        random.standard_normal((len(features), _HIDDEN), np.float32) / len(features) ** 0.5,
        np.zeros((parts, _HIDDEN), np.float32),
        np.where(np.arange(parts) < WORD_PARTS, 0, -np.log(parts)).astype(np.float32),
    )
    by_token = [np.ascontiguousarray(x.T) for x in examples._replace(features=features)]
    order = np.concatenate([random.permutation(len(examples.previous)) for _ in range(_PASSES)])
    batches = order[len(order) % _BATCH :].reshape(-1, _BATCH)
    moments = [np.zeros((2, *weights.shape), np.float32) for weights in gate[1:]]
    for step, batch in enumerate(batches):
        slopes = _gradients(gate, Examples(*(x.take(batch, axis=0).T for x in by_token)))
        rate, seen = _RATE * (1 - step / len(batches)), 1 - _MEMORY ** (step + 1)
        for weights, slope, (momentum, square) in zip(gate[1:], slopes, moments):
            # A rare group's row should move little, so the embeddings share one scale.
            squares = np.mean(slope**2) if weights is gate.embeddings else slope**2
            momentum += (1 - _MOMENTUM) * (slope + 1e-15 - momentum)  # Never a subnormal number.
            square += (1 - _MEMORY) * (squares + 1e-16 - square)
            decay = _DECAY * (weights.ndim > 1)
            weights -= rate * (momentum / np.sqrt(square / seen) + decay * weights)
    # The stored gate takes the features as they come.
    input_weights = gate.input_weights[:-1] / spread
    biases = gate.input_weights[-1] - (mean * input_weights).sum(axis=0)
    return gate._replace(embeddings=gate.embeddings + biases, input_weights=input_weights)


def _gradients(gate: Gate, batch: Examples) -> list[F32]:
    """Of the mean of -ln p, in the order of the gate's own fields."""
    hidden, odds = _forward(gate, batch.previous, batch.features)
    weights, shares = odds * batch.masses, odds * batch.probs + _TINY
    slopes = (weights / weights.sum(axis=0) - shares / shares.sum(axis=0)) / _BATCH
    back = _tiles(slopes).swapaxes(1, 2) @ gate.output_weights * (hidden > 0)
    cells = gate.groups.take(batch.previous)[:, None] * _HIDDEN + np.arange(_HIDDEN)
    by_group = np.bincount(cells.ravel(), back.ravel(), gate.embeddings.size)
    return [
        by_group.reshape(-1, _HIDDEN).astype(np.float32),
        (_tiles(batch.features) @ back).sum(axis=0),
        (_tiles(slopes) @ hidden).sum(axis=0),
        slopes.sum(axis=1),
    ]
