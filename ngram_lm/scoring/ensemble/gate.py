"""The gate: a small network that weighs the parts after each history."""

import numpy as np

from ngram_lm.runtime.arrays.logarithms import rough_exp
from ngram_lm.runtime.kernels import F32, F64, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back
from ngram_lm.storage.ensemble.parts import Gate

_BOUND = np.float32(15)  # On the logarithm of a part's odds.
_STRIP = 256  # Tokens whose inputs stay in the fastest cache.
_ZERO = np.float32(0)


def flat(gate: Gate) -> Gate:
    """As kernels take it."""
    return Gate._make(map(np.ravel, gate))


def forward(gate: Gate, previous: U32, features: F32) -> tuple[F32, F32]:
    """The hidden layer by unit and token, and the odds by part and token."""
    hidden, odds = (np.empty((x, len(previous)), np.float32) for x in gate.output_weights.shape)
    _forward(flat(gate), previous, features.ravel(), hidden.ravel(), odds.ravel())
    return hidden, odds


def mixed(odds: F32, masses: F32, probs: F32) -> F64:
    """Each token's probability."""
    results = np.empty(odds.shape[1])
    _mix(odds.ravel(), masses.ravel(), probs.ravel(), results)
    return results


@routine
def hidden_units(gate: Gate) -> int:
    return len(gate.output_weights) // len(gate.output_biases)


@routine
def weigh(gate: Gate, previous: U32, features: F32, hidden: F32, odds: F32) -> None:
    """A part's weight is in proportion to its odds times its mass."""
    size, units, parts = len(previous), hidden_units(gate), len(gate.output_biases)
    groups = odds[:size].view(np.uint32)
    for i in range(size):
        groups[i] = gate.groups[previous[i]]
    for unit in range(units):
        embeddings = gate.embeddings[unit * (len(gate.embeddings) // units) :]
        row = hidden[unit * size :]
        for i in range(size):
            row[i] = embeddings[groups[i]]
    _add_rows(gate.input_weights, features, len(features) // size, units, hidden)
    for i in range(units * size):
        hidden[i] = max(hidden[i], _ZERO)
    for part in range(parts):
        odds[part * size : (part + 1) * size] = gate.output_biases[part]
    _add_rows(gate.output_weights, hidden[: units * size], units, parts, odds)
    for i in range(parts * size):
        odds[i] = rough_exp(min(odds[i], _BOUND) if odds[i] > -_BOUND else -_BOUND)


@routine
def mix(odds: F32, stride: int, masses: F32, probs: F32, results: F64) -> None:
    """The rows of `odds` are `stride` apart, and may be longer than the others."""
    size = len(results)
    memory = borrow(2 * size)
    sums, totals = memory[:size].view(np.float32), memory[size:].view(np.float32)
    memory[:] = 0
    for part in range(len(masses) // size):
        own, mass, prob = odds[part * stride :], masses[part * size :], probs[part * size :]
        for i in range(size):
            sums[i] += own[i] * prob[i]
            totals[i] += own[i] * mass[i]
    for i in range(size):
        results[i] = np.float64(sums[i]) / np.float64(totals[i])
    give_back(memory)


@kernel
def _forward(gate: Gate, previous: U32, features: F32, hidden: Out[F32], odds: Out[F32]) -> None:
    weigh(gate, previous, features, hidden, odds)


@kernel
def _mix(odds: F32, masses: F32, probs: F32, results: Out[F64]) -> None:
    mix(odds, len(results), masses, probs, results)


def add_product(weights: F32, inputs: F32, outputs: F32) -> F32:
    """outputs += weights.T @ inputs. With BLAS, a token's rounding would depend on its place."""
    _add_product(weights.ravel(), inputs.ravel(), len(inputs), len(outputs), outputs.reshape(-1))
    return outputs


@kernel
def _add_product(weights: F32, inputs: F32, rows: int, units: int, outputs: Out[F32]) -> None:
    _add_rows(weights, inputs, rows, units, outputs)


@routine
def _add_rows(weights: F32, inputs: F32, rows: int, units: int, outputs: F32) -> None:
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
