"""Held-out tokens in batches, each with the followers that its probabilities depend on."""

from dataclasses import dataclass

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, I64, U32, Bools, Out, kernel
from ngram_lm.storage.trie.level import ABSENT
from ngram_lm.storage.trie.search import Index
from ngram_lm.text.lexicon import BOS
from ngram_lm.training.smoothing.learned.features import Features
from ngram_lm.training.smoothing.learned.network import whole_tiles
from ngram_lm.training.smoothing.smoother import by_count

_CLUMP = 16
_DRAWS_A_TOKEN = 1


@dataclass(frozen=True)
class FollowerSample:
    """One order of a batch: the followers of its tokens' contexts, or a weighted sample of them."""

    inputs: F32
    masses: F64  # For each follower, what Kneser-Ney keeps and what it releases.
    listed: Bools  # False where count pruning drops the follower.
    contexts: I64  # Of each follower, numbered within the batch.
    token_contexts: I64
    seen: I64  # The tokens that are among their context's listed followers,
    seen_as: I64  # and which followers they are.


@dataclass(frozen=True)
class Batch:
    orders: list[FollowerSample]
    uniform: float


class Batcher:
    """Finds the n-grams of a held-out text among those that have features."""

    def __init__(self, features: Features, tokens: U32) -> None:
        self.features, self.uniform = features, 1 / features.statistics.vocabulary_size
        self.contexts, self.ngrams = [np.zeros(len(tokens), np.uint32)], []
        for level in features.levels:
            self.ngrams.append(Index(level).find(self.contexts[-1], tokens))
            self.contexts.append(
                np.where(tokens == BOS, np.uint32(ABSENT), np.roll(self.ngrams[-1], 1))
            )

    def shuffled(self, positions: I64, size: int, random: np.random.Generator) -> list[I64]:
        """Tokens with like contexts stay together in clumps, since they can share followers."""
        positions = random.permutation(positions)
        keys = [contexts[positions] for contexts in self.contexts[2:0:-1]]
        positions = positions[np.lexsort(keys)]
        clumps = positions[: len(positions) // _CLUMP * _CLUMP].reshape(-1, _CLUMP)
        positions = random.permutation(clumps).ravel()
        return [positions[start : start + size] for start in range(0, len(positions), size)]

    def batch(self, draws: int, positions: I64) -> Batch:
        """A context with more followers than `draws`, and a few for each token, is sampled."""
        random = np.random.default_rng(positions[0])
        orders = self.features.statistics.orders
        return Batch([self._followers(n, positions, draws, random) for n in orders], self.uniform)

    def _followers(
        self, order: int, positions: I64, draws: int, random: np.random.Generator
    ) -> FollowerSample:
        features, level = self.features, self.features.levels[order - 1]
        targets, counts = self.ngrams[order - 1][positions], features.counts[order - 1]
        contexts, token_contexts, uses = np.unique(
            self.contexts[order - 1][positions], return_inverse=True, return_counts=True
        )
        quotas = draws + _DRAWS_A_TOKEN * uses
        room = int(quotas.sum()) + len(contexts) + len(targets)
        ngrams, owners, weights = (
            np.empty(room, np.uint32),
            np.empty(room, np.int64),
            np.empty(room),
        )
        wanted = np.sort(np.append(targets, np.uint32(ABSENT)))
        size = _sample(
            level.starts[:],
            counts,
            contexts,
            quotas,
            wanted,
            random.random(),
            ngrams,
            owners,
            weights,
        )
        ngrams, owners, weights = ngrams[:size], owners[:size], weights[:size]
        counts = counts.take(ngrams)
        discounts = by_count(features.discounts[order - 1], counts)
        listed = level.counts[:].take(ngrams) > features.statistics.threshold(order)
        seen = np.flatnonzero(targets != ABSENT)
        seen_as = np.searchsorted(ngrams, targets[seen])
        return FollowerSample(
            features.inputs(order, ngrams, contexts[owners], whole_tiles(size)),
            weights * np.array([counts - discounts, discounts]),
            listed,
            owners,
            token_contexts,
            seen[listed[seen_as]],
            seen_as[listed[seen_as]],
        )


@kernel
def _sample(
    starts: U32,
    counts: U32,
    contexts: U32,
    quotas: I64,
    wanted: U32,
    phase: float,
    ngrams: Out[U32],
    owners: Out[I64],
    weights: Out[F64],
) -> int:
    """Systematic sampling, each follower weighted by the inverse of its chance.

    Half of a quota goes by count, as kept mass does, and half evenly, as released mass does.
    The `wanted` n-grams, which are sorted and end in ABSENT, are always taken.
    """
    size = found = 0
    for owner in range(len(contexts)):
        if contexts[owner] == ABSENT:
            break
        start, stop = starts[contexts[owner]], starts[contexts[owner] + 1]
        total = 0
        for ngram in range(start, stop):
            total += counts[ngram]
        evenly = 1.0 if stop - start <= quotas[owner] else quotas[owner] / (2 * (stop - start))
        by_count = quotas[owner] / (2 * max(total, 1))
        for ngram in range(start, stop):
            chance = min(evenly + by_count * counts[ngram], 1.0)
            while ngram == wanted[found]:
                chance, found = 1.0, found + 1
            if chance < 1:
                phase += chance
                if phase < 1:
                    continue
                phase -= 1
            ngrams[size], owners[size], weights[size] = ngram, owner, 1 / chance
            size += 1
    return size
