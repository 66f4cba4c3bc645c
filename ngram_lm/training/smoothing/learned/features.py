"""What the network is told about an n-gram hw: the profiles of hw, of h, of h'w and of w."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import AHEAD, F32, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import load64, prefetch, store64
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.learned.bursts import count_bursts
from ngram_lm.training.smoothing.learned.profiles import PROFILE, STEP, Profiler, discounts
from ngram_lm.training.smoothing.learned.vectors import I8, Vectors

INPUTS = 4 * PROFILE


class Features:
    """The profiles of all the n-grams of a counted text."""

    def __init__(self, statistics: Statistics, omitted: Collection[str] = ()) -> None:
        self.statistics, self.levels = statistics, statistics.levels[: statistics.order]
        self.counts = [statistics.counts(order, adjusted=True)[:] for order in statistics.orders]
        self.discounts = [discounts(statistics, order) for order in statistics.orders]
        workspace = statistics.workspace
        tasks: list[Any] = [
            partial(Vectors, self.levels, workspace),
            partial(count_bursts, statistics),
        ]
        vectors, bursts = workspace.run(lambda task: task(), tasks)
        profilers = workspace.run(
            lambda order: Profiler(statistics, vectors, order, bursts[order - 1]), statistics.orders
        )
        self.profiles = [np.zeros((1, PROFILE), np.int8)]  # By order, from the empty context on.
        probs = np.array([1 / (len(self.levels[0]) - 1)])
        while profilers:
            profiler = profilers.pop(0)
            workspace.run(partial(profiler.fill, probs, omitted), profiler.level.runs(workspace))
            self.profiles.append(profiler.profiles)
            probs = profiler.probs

    def inputs(self, order: int, ngrams: U32, contexts: U32, rows: int) -> F32:
        """A row for each n-gram, then zeros up to the given number of rows."""
        level, packed = self.levels[order - 1], np.zeros((rows, INPUTS), np.int8)
        own, below, unigrams = (self.profiles[n].ravel() for n in (order, order - 1, 1))
        suffixes, words = level.suffixes[:], level.words[:]
        _gather(own, below, unigrams, suffixes, words, ngrams, contexts, packed.ravel())
        inputs = np.empty(packed.shape, np.float32)
        _unpack(packed.ravel(), inputs.ravel())
        return inputs


@kernel
def _unpack(packed: I8, inputs: Out[F32]) -> None:
    for i in range(len(packed)):
        inputs[i] = np.float32(packed[i]) * np.float32(STEP)


@kernel
def _gather(
    own: I8,
    below: I8,
    unigrams: I8,
    suffixes: U32,
    words: U32,
    ngrams: U32,
    contexts: U32,
    rows: Out[I8],
) -> None:
    for i, ngram in enumerate(ngrams):
        later = ngrams[min(i + 2 * AHEAD, len(ngrams) - 1)]
        prefetch(own, PROFILE * later)
        prefetch(words, later)
        prefetch(suffixes, later)
        prefetch(below, PROFILE * suffixes[ngrams[min(i + AHEAD, len(ngrams) - 1)]])
        _copy(own, ngram, rows, 4 * i)
        _copy(below, contexts[i], rows, 4 * i + 1)
        _copy(below, suffixes[ngram], rows, 4 * i + 2)
        _copy(unigrams, words[ngram], rows, 4 * i + 3)


@routine
def _copy(profiles: I8, source: int, rows: I8, target: int) -> None:
    for offset in range(0, PROFILE, 8):
        store64(rows, PROFILE * target + offset, load64(profiles, PROFILE * source + offset))
