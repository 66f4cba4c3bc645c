"""What the network is told about an n-gram hw: the profiles of hw, of h, of h'w and of w."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from ngram_lm.counting.counter import count_tokens, list_every_word
from ngram_lm.runtime.kernels import AHEAD, F32, U32, U64, Out, kernel, prefetch
from ngram_lm.smoothing.evidence import Evidence
from ngram_lm.smoothing.learned.profiles import PROFILE, STEP, Profiler, discounts
from ngram_lm.smoothing.learned.vectors import I8, Vectors

INPUTS = 4 * PROFILE


class Features:
    """Counts some of the corpus, or all, and works out a profile for each of its n-grams."""

    def __init__(self, whole: Evidence, tokens: U32, omitted: Collection[str] = ()) -> None:
        workspace, size = replace(whole.workspace, progress=False), len(whole.corpus.vocabulary)
        traces: list[U32] = []
        counted = count_tokens(tokens, whole.order, workspace, traces.append)
        self.tokens, self.levels = tokens, list_every_word(counted, size, workspace.storage)
        corpus = replace(whole.corpus, tokens=tokens, occurrences=self.levels[0].counts[:])
        self.evidence = evidence = Evidence(
            corpus, self.levels, whole.order, workspace, whole.prune
        )
        self.counts = [evidence.counts(order, adjusted=True)[:] for order in evidence.orders]
        self.discounts = [discounts(evidence, order) for order in evidence.orders]
        vectors = Vectors(self.levels, workspace)
        traces[0] = tokens  # The unigrams have been renumbered as words.
        profilers = workspace.run(
            lambda order: Profiler(evidence, vectors, order, traces[order - 1]), evidence.orders
        )
        traces.clear()
        self.profiles = [np.zeros((1, PROFILE), np.int8)]  # By order, from the empty context on.
        probs = np.array([1 / (size - 1)])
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
