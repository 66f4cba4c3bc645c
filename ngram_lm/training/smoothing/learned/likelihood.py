"""The probabilities of a batch's tokens, and the gradient of their negative log-likelihood.

p(w|h) = (m(hw) + R(h) p(w|h')) / Z(h), where m is kept mass, R(h) is all that the followers of
h release, and Z(h) is all that they keep or release.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import F32, F64
from ngram_lm.training.smoothing.learned.batches import Batch, FollowerSample
from ngram_lm.training.smoothing.learned.network import Network

_TRACE = 1e-30  # Released by every context, so that one with no followers passes p(w|h') on.


def rescale(order: int, masses: F64, factors: F32) -> F64:
    """Apply the network's factors to the two rows of masses, kept and released.

    The unigrams only share out what they keep differently. Free to release more, they hand all the
    mass of rare words to the uniform distribution, where training stalls and `<unk>` profits.
    """
    scaled = masses * factors[: masses.shape[1]].T
    if order == 1:
        scaled[0] *= masses[0].sum() / (scaled[0].sum() + _TRACE)
        scaled[1] = masses[1]
    return scaled


class _Interpolation:
    """One order's step from p(w|h') to p(w|h)."""

    def __init__(self, order: int, followers: FollowerSample, factors: F32, lower: F64) -> None:
        self.order, self.followers, self.lower = order, followers, lower
        self.masses = rescale(order, followers.masses, factors)
        self.kept = self.masses[0] * followers.listed
        released = self.masses[1] + (self.masses[0] - self.kept)
        self.released = self._by_token(released) + _TRACE
        self.total = self._by_token(self.kept) + self.released
        own = np.zeros(len(lower))
        own[followers.seen] = self.kept[followers.seen_as]
        self.probs = (own + self.released * lower) / self.total

    def backward(self, slopes: F64) -> tuple[F32, F64]:
        """From the gradient in p(w|h), those in the logarithms of the factors and in p(w|h')."""
        followers, slopes = self.followers, slopes / self.total
        in_released = self._by_follower(slopes * (self.lower - self.probs))
        in_kept = self._by_follower(-slopes * self.probs)
        in_kept += np.bincount(followers.seen_as, slopes[followers.seen], len(in_kept))
        in_factors = np.zeros((len(followers.inputs), 2), followers.inputs.dtype)
        in_masses = np.where(followers.listed, in_kept, in_released), in_released
        in_logs = self.masses * in_masses
        if self.order == 1:
            in_logs[0] -= in_logs[0].sum() * self.masses[0] / (self.masses[0].sum() + _TRACE)
            in_logs[1] = 0
        in_factors[: len(in_kept)] = in_logs.T
        return in_factors, slopes * self.released

    def _by_token(self, values: F64) -> F64:
        """For each token, the sum over its context's followers."""
        sums: Any = np.bincount(self.followers.contexts, values, len(self.lower))
        return sums[self.followers.token_contexts]

    def _by_follower(self, values: F64) -> F64:
        """For each follower, the sum over its context's tokens."""
        sums: Any = np.bincount(self.followers.token_contexts, values)
        return sums[self.followers.contexts]


class Likelihood:
    def __init__(self, network: Network, batch: Batch) -> None:
        self.network = network
        self.probs = np.full(len(batch.orders[0].token_contexts), batch.uniform)
        self._steps: list[tuple[list[F32], _Interpolation]] = []
        for order, followers in enumerate(batch.orders, 1):
            factors, layers = network.forward(order, followers.inputs)
            step = _Interpolation(order, followers, factors, self.probs)
            self._steps.append((layers, step))
            self.probs = step.probs

    def gradients(self) -> list[F32]:
        """Of the sum of -ln p, shaped like the network's weights."""
        slopes, by_order = -1 / self.probs, []
        for layers, step in reversed(self._steps):
            in_factors, slopes = step.backward(slopes)
            by_order.append(self.network.backward(step.order, layers, in_factors))
        return [np.stack(layer) for layer in zip(*reversed(by_order))]
