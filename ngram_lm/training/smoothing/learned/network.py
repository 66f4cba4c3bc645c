"""A small perceptron for each order, and the optimiser that trains them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ngram_lm.runtime.kernels import F32

# Rows are multiplied a tile at a time. BLAS does not share so small a product among threads, so
# its rounding does not depend on how many it has.
TILE = 128

_BOUND = 6  # On the logarithm of a factor.
_MOMENTUM = 0.9
_OUTPUT_RATE = 0.25  # Relative to the rate of the hidden layers.


def whole_tiles(rows: int) -> int:
    return -(-rows // TILE) * TILE


class Network:
    """Gives two positive factors for each row of inputs. Before training, both are 1."""

    def __init__(self, orders: int, widths: Sequence[int]) -> None:
        random = np.random.default_rng(0)
        self.weights = [
            random.standard_normal((orders, inputs, outputs), np.float32) / inputs**0.5
            for inputs, outputs in pairwise(widths)
        ]
        self.weights.append(np.zeros((orders, widths[-1], 2), np.float32))
        self._momenta = [np.zeros_like(weights) for weights in self.weights]

    def forward(self, order: int, inputs: F32) -> tuple[F32, list[F32]]:
        """The factors, and each layer's values for `backward`."""
        layers = [inputs.reshape(-1, TILE, inputs.shape[1])]
        for weights in self.weights[:-1]:
            sums = layers[-1] @ weights[order - 1]
            layers.append(np.maximum(sums, np.zeros(sums.shape[1:], sums.dtype), out=sums))
        outputs = layers[-1] @ self.weights[-1][order - 1]
        layers.append(np.tanh(outputs / _BOUND))
        return np.exp(_BOUND * layers[-1]).reshape(-1, 2), layers

    def backward(self, order: int, layers: list[F32], slopes: F32) -> list[F32]:
        """From a gradient in the logarithms of the factors, that in each layer's weights."""
        slopes, gradients = slopes.reshape(-1, TILE, 2) * (1 - layers[-1] ** 2), []
        for layer, weights in zip(layers[-2::-1], self.weights[::-1]):
            gradients.append((layer.swapaxes(1, 2) @ slopes).sum(axis=0))
            if layer is not layers[0]:
                slopes = slopes @ weights[order - 1].T.copy()
                slopes *= layer > 0
        return gradients[::-1]

    def descend(self, gradients: list[F32], rate: float) -> None:
        """A step of Muon: along Nesterov's momentum, with its singular values made about 1."""
        for weights, momentum, gradient in zip(self.weights, self._momenta, gradients):
            momentum *= _MOMENTUM
            momentum += gradient
            scale = _OUTPUT_RATE if weights is self.weights[-1] else 1
            weights -= rate * scale * _orthogonalised(_MOMENTUM * momentum + gradient)


def _orthogonalised(matrices: F32) -> F32:
    """Newton-Schulz iterations, with a polynomial that is steep at 0 rather than exact at 1."""
    matrices = matrices / (np.sqrt(np.square(matrices).sum((1, 2), keepdims=True)) + 1e-12)
    matrices += 1e-8  # An idle unit's momentum dwindles to subnormal numbers, which are slow.
    for _ in range(5):
        gram = matrices.swapaxes(1, 2) @ matrices
        matrices = 3.4445 * matrices + matrices @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrices
