"""The gate: a small network that weighs the parts after each history, and how it is fitted."""

from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, U32, Out, kernel
from ngram_lm.scoring.ensemble.parts import WORD_PARTS, Terms, take_columns
from ngram_lm.storage.ensemble.parts import Gate
from ngram_lm.training.smoothing.learned.network import TILE

_HIDDEN = 32
_BOUND = 15  # On the logarithm of a part's odds.
_STRIP = 256  # Tokens whose inputs stay in the fastest cache.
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


def mixed(odds: F32, terms: Terms) -> F64:
    """Each token's probability."""
    return _sum_over_parts(odds * terms.probs) / _sum_over_parts(odds * terms.masses)


def _sum_over_parts(terms: F32) -> F64:
    sums = np.zeros((1, terms.shape[1]), np.float32)
    return _add_product(np.ones((len(terms), 1), np.float32), terms, sums)[0].astype(np.float64)


def _forward(gate: Gate, previous: U32, features: F32) -> tuple[F32, F32]:
    """The hidden layer and the odds, by unit and token."""
    hidden = take_columns(gate.embeddings, gate.groups.take(previous))
    np.maximum(_add_product(gate.input_weights, features, hidden), np.float32(0), out=hidden)
    outputs = gate.output_biases[:, None].repeat(len(previous), axis=1)
    _add_product(gate.output_weights, hidden, outputs).clip(-_BOUND, _BOUND, outputs)
    return hidden, np.exp(outputs, outputs)


def _add_product(weights: F32, inputs: F32, outputs: F32) -> F32:
    """outputs += weights.T @ inputs. With BLAS, a token's rounding would depend on its place."""
    _add_rows(weights.ravel(), inputs.ravel(), len(inputs), len(outputs), outputs.reshape(-1))
    return outputs


@kernel
def _add_rows(weights: F32, inputs: F32, rows: int, units: int, outputs: Out[F32]) -> None:
    """Four rows at a time, since the time goes to loading and storing the outputs."""
    size = len(inputs) // rows
    for start in range(0, size, _STRIP):
        width = min(_STRIP, size - start)
        for unit in range(units):
            sums, w = outputs[unit * size + start :], weights[unit:]
            for row in range(0, rows - 3, 4):
                at = row * size + start
                a, b = inputs[at:], inputs[at + size :]
                c, d = inputs[at + 2 * size :], inputs[at + 3 * size :]
                wa, wb = w[row * units], w[(row + 1) * units]
                wc, wd = w[(row + 2) * units], w[(row + 3) * units]
                for i in range(width):
                    sums[i] += (wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i])
            for row in range(rows - rows % 4, rows):
                a, wa = inputs[row * size + start :], w[row * units]
                for i in range(width):
                    sums[i] += wa * a[i]


def fit(examples: Examples, groups: U32) -> Gate:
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
    hidden, odds = _forward(gate, batch.previous, batch.features)
    weights, shares = odds * batch.masses, odds * batch.probs + _TINY
    slopes = (weights / weights.sum(axis=0) - shares / shares.sum(axis=0)) / _BATCH
    back = _add_product(gate.output_weights.T, slopes, np.zeros_like(hidden)) * (hidden > 0)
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
