"""The gate: a small network that weighs the parts after each history."""

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, U32, Out, kernel
from ngram_lm.scoring.ensemble.parts import Terms, take_columns
from ngram_lm.storage.ensemble.parts import Gate

_BOUND = 15  # On the logarithm of a part's odds.
_STRIP = 256  # Tokens whose inputs stay in the fastest cache.


def odds(gate: Gate, previous: U32, features: F32) -> F32:
    """By part and token. A part's weight is in proportion to its odds times its mass."""
    return forward(gate, previous, features)[1]


def mixed(odds: F32, terms: Terms) -> F64:
    """Each token's probability."""
    return _sum_over_parts(odds * terms.probs) / _sum_over_parts(odds * terms.masses)


def _sum_over_parts(terms: F32) -> F64:
    sums = np.zeros((1, terms.shape[1]), np.float32)
    return add_product(np.ones((len(terms), 1), np.float32), terms, sums)[0].astype(np.float64)


def forward(gate: Gate, previous: U32, features: F32) -> tuple[F32, F32]:
    """The hidden layer and the odds, by unit and token."""
    hidden = take_columns(gate.embeddings, gate.groups.take(previous))
    np.maximum(add_product(gate.input_weights, features, hidden), np.float32(0), out=hidden)
    outputs = gate.output_biases[:, None].repeat(len(previous), axis=1)
    add_product(gate.output_weights, hidden, outputs).clip(-_BOUND, _BOUND, outputs)
    return hidden, np.exp(outputs, outputs)


def add_product(weights: F32, inputs: F32, outputs: F32) -> F32:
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
