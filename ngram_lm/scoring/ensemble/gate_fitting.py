"""Fits the gate to held-out tokens."""

import numpy as np

from ngram_lm.runtime.kernels import F32, U32
from ngram_lm.scoring.ensemble.gate import add_product, forward
from ngram_lm.scoring.ensemble.parts import Examples
from ngram_lm.scoring.ensemble.tiles import WORD_PARTS
from ngram_lm.storage.ensemble.parts import Gate
from ngram_lm.training.smoothing.learned.network import TILE

_HIDDEN = 32
_PASSES = 4
_BATCH = 512
_RATE, _DECAY = 0.02, 0.15
_MOMENTUM, _MEMORY = 0.9, 0.99
_LEAST_SPREAD = 0.2
_TINY = np.float32(1e-30)


def fit_gate(examples: Examples, groups: U32) -> Gate:
    """Maximum likelihood, by Adam with weight decay. It starts close to the word model alone."""
    random, parts = np.random.default_rng(0), len(examples.probs)
    mean = examples.features.mean(axis=1, keepdims=True)
    spread = np.maximum(examples.features.std(axis=1, keepdims=True), _LEAST_SPREAD)
    features = np.vstack([(examples.features - mean) / spread, np.ones_like(examples.probs[0])])
    gate = Gate(
        groups,
        np.zeros((_HIDDEN, int(groups.max()) + 1), np.float32),
        random.standard_normal((len(features), _HIDDEN), np.float32) / len(features) ** 0.5,
        np.zeros((_HIDDEN, parts), np.float32),
        np.where(np.arange(parts) < WORD_PARTS, 0, -np.log(parts)).astype(np.float32),
    )
    by_token = [np.ascontiguousarray(x.T) for x in examples._replace(features=features)]
    order = np.concatenate([random.permutation(len(examples.previous)) for _ in range(_PASSES)])
    batches = order[len(order) % _BATCH :].reshape(-1, _BATCH)
    moments = [np.zeros((2, *weights.shape), np.float32) for weights in gate[1:]]
    for step, batch in enumerate(batches):
        slopes = _gradients(gate, Examples._make(x.take(batch, axis=0).T.copy() for x in by_token))
        rate, seen = _RATE * (1 - step / len(batches)), 1 - _MEMORY ** (step + 1)
        for weights, slope, (momentum, square) in zip(gate[1:], slopes, moments):
            # A rare group's column should move little, so the embeddings share one scale.
            squares = np.mean(slope**2) if weights is gate.embeddings else slope**2
            momentum += (1 - _MOMENTUM) * (slope + 1e-15 - momentum)  # Never a subnormal number.
            square += (1 - _MEMORY) * (squares + 1e-16 - square)
            decay = _DECAY * (weights.ndim > 1)
            weights -= rate * (momentum / np.sqrt(square / seen) + decay * weights)
    # The stored gate takes the features as they come.
    input_weights = gate.input_weights[:-1] / spread
    biases = gate.input_weights[-1] - (mean * input_weights).sum(axis=0)
    return gate._replace(embeddings=gate.embeddings + biases[:, None], input_weights=input_weights)


def _gradients(gate: Gate, batch: Examples) -> list[F32]:
    """Of the mean of -ln p, in the order of the gate's own fields."""
    hidden, odds = forward(gate, batch.previous, batch.features)
    weights, shares = odds * batch.masses, odds * batch.probs + _TINY
    slopes = (weights / weights.sum(axis=0) - shares / shares.sum(axis=0)) / _BATCH
    back = add_product(gate.output_weights.T, slopes, np.zeros_like(hidden)) * (hidden > 0)
    cells = np.arange(_HIDDEN)[:, None] * gate.embeddings.shape[1] + gate.groups[batch.previous]
    by_group = np.bincount(cells.ravel(), back.ravel(), gate.embeddings.size)
    return [
        by_group.reshape(_HIDDEN, -1).astype(np.float32),
        _sum_over_tokens(batch.features, back),
        _sum_over_tokens(hidden, slopes),
        slopes.sum(axis=1),
    ]


def _sum_over_tokens(left: F32, right: F32) -> F32:
    """left @ right.T, in tiles that are too small for BLAS to share among its threads."""
    left, right = (x.reshape(len(x), -1, TILE).swapaxes(0, 1) for x in (left, right))
    return (left @ right.swapaxes(1, 2)).sum(axis=0)
