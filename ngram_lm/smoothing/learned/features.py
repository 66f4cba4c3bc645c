"""What the network is told about an n-gram hw: the profiles of hw, of h, of h'w and of w."""

from collections.abc import Collection
from functools import partial

import numpy as np

from ngram_lm.runtime.kernels import AHEAD, F32, U32, U64, Out, kernel, prefetch
from ngram_lm.smoothing.evidence import Evidence
from ngram_lm.smoothing.learned.bursts import count_bursts
from ngram_lm.smoothing.learned.profiles import PROFILE, STEP, Profiler, discounts
from ngram_lm.smoothing.learned.vectors import I8, Vectors

INPUTS = 4 * PROFILE


class Features:
    """The profiles of all the n-grams of a counted text."""

    def __init__(self, evidence: Evidence, omitted: Collection[str] = ()) -> None:
        self.evidence, self.levels = evidence, evidence.levels[: evidence.order]
        self.counts = [evidence.counts(order, adjusted=True)[:] for order in evidence.orders]
        self.discounts = [discounts(evidence, order) for order in evidence.orders]
        workspace = evidence.workspace
        vectors, bursts = Vectors(self.levels, workspace), count_bursts(evidence)
        profilers = workspace.run(
            lambda order: Profiler(evidence, vectors, order, bursts[order - 1]), evidence.orders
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
        parts = [
            (order, ngrams),
            (order - 1, contexts),
            (order - 1, level.suffixes[:].take(ngrams)),
            (1, level.words[:].take(ngrams)),
        ]
        for part, (length, indices) in enumerate(parts):
            source, target = (x.ravel().view(np.uint64) for x in (self.profiles[length], packed))
            _gather(source, indices, target[2 * part :])
        inputs = np.empty(packed.shape, np.float32)
        _unpack(packed.ravel(), inputs.ravel())
        return inputs


@kernel
def _unpack(packed: I8, inputs: Out[F32]) -> None:
    for i in range(len(packed)):
        inputs[i] = np.float32(packed[i]) * np.float32(STEP)


@kernel
def _gather(profiles: U64, indices: U32, rows: Out[U64]) -> None:
    """A profile is two uint64, and a row of inputs is eight."""
    for i in range(len(indices)):
        prefetch(profiles, 2 * indices[min(i + 2 * AHEAD, len(indices) - 1)])
        rows[8 * i], rows[8 * i + 1] = profiles[2 * indices[i]], profiles[2 * indices[i] + 1]
