"""An n-gram's profile: sixteen features, each in a byte so that all of them fit in memory."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ngram_lm.runtime.arrays.indexing import count_into
from ngram_lm.runtime.kernels import F32, F64, U32, Out, kernel
from ngram_lm.storage.trie.level import Run, opening, spell_run
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block
from ngram_lm.training.smoothing.kneser_ney import ModifiedKneserNey
from ngram_lm.training.smoothing.learned.vectors import Vectors
from ngram_lm.training.smoothing.smoother import by_count

PROFILE = 16
STEP = 1 / 16  # What 1 in such a byte stands for.


def discounts(statistics: Statistics, order: int) -> F64:
    """D by count, as modified Kneser-Ney finds it, but with no warning about a mere fold."""
    method = ModifiedKneserNey("")
    return np.array([0, *(method.fitted(statistics.frequencies(order, True)) or method.fallback)])


class Profiler:
    """Fills in one order's profiles, and its Kneser-Ney probabilities for the next order."""

    def __init__(self, statistics: Statistics, vectors: Vectors, order: int, bursts: U32) -> None:
        self.order, self.level, self.vectors = order, statistics.levels[order - 1], vectors
        self.counts, self.discounts = statistics.counts(order, True), discounts(statistics, order)
        size = len(self.level)
        self.profiles, self.probs = np.zeros((size, PROFILE), np.int8), np.empty(size)
        self.bursts = bursts
        self.lone_extensions = np.zeros(size, np.uint32)  # How many vhw have a count of 1.
        if order < statistics.order:
            is_lone = statistics.counts(order + 1, True)[:] == 1
            count_into(
                statistics.levels[order].suffixes[:].compress(is_lone), 0, self.lone_extensions
            )
        self.opening = opening(statistics.levels[:order])
        # Further apart, the first word says too little about the last to be worth the time.
        self.relates_ends = order in (2, 3) and size > 0
        if self.relates_ends:
            self.firsts = spell_run(statistics.levels[:order], slice(0, size))[0].copy()
            self.first_likeness = _likeness_by(self.level.suffixes[:], self.firsts, vectors)

    def fill(self, probs_below: F64, omitted: Collection[str], run: Run) -> None:
        starts, counts = self.level.starts_in(run.contexts), self.counts[run.ngrams]
        lower = probs_below.take(self.level.suffixes[run.ngrams])
        listed = np.ones(len(counts), np.bool_)
        block = Block(self.order, run.ngrams, starts, counts, lower, listed, run.own(self.opening))
        released = by_count(self.discounts, counts)
        self.probs[run.ngrams] = block.interpolate(counts, released).probs
        features = self._statistics(block, run.ngrams) | self._similarities(starts, run.ngrams)
        packed = np.zeros((PROFILE // 4, len(counts)), np.uint32)
        for column, (name, values) in enumerate(features.items()):
            if name not in omitted:
                _pack(values, 8 * (column % 4), packed[column // 4])
        np.stack(list(packed), axis=1, out=self.profiles[run.ngrams].view(np.uint32))

    def _statistics(self, block: Block, own: slice) -> dict[str, Any]:
        """Like the similarities, these are scaled to vary by about 1."""
        adjusted, raw, bursts = (
            np.maximum(column[own], 1, dtype=np.float32)
            for column in (self.counts, self.level.counts, self.bursts)
        )
        total, opening = block.total(adjusted), np.zeros(len(adjusted), np.float32)
        opening[block.opening] = 1
        return {
            "count": _log(adjusted) / 2,
            "rarity": 2 / adjusted - 1,
            "raw count": _log(raw / adjusted),
            "lone extensions": 2 * self.lone_extensions[own].astype(np.float32) / adjusted - 1,
            "context count": _log(total) / 3,
            "context repetition": _log(total / block.followers),
            "opening": opening,
            "burstiness": 2 * _log(raw / bursts),
            "context burstiness": 2 * _log(block.total(raw) / block.total(bursts)),
            "probability": _log(self.probs[own]) / 3 + 1.5,
            "association": _log(adjusted / (total * block.lower)) / 3,
            "overlap": _log(block.total(block.lower)) / 3 + 1,
        }

    def _similarities(self, starts: U32, own: slice) -> dict[str, Any]:
        vectors, lasts = self.vectors, self.level.words[own]
        features = {"last likeness": 5 * vectors.likeness(starts, lasts)}
        if self.relates_ends:
            expected = vectors.next if self.order == 2 else vectors.next_but_one
            features["first likeness"] = 5 * self.first_likeness[own]
            features["expectedness"] = 3 * vectors.cosines(expected, self.firsts[own], lasts)
            features["resemblance"] = 3 * vectors.cosines(vectors.words, self.firsts[own], lasts)
        return features


def _log(values: Any) -> F32:
    return np.log(np.maximum(values, 1e-30, dtype=np.float32))


def _likeness_by(groups: U32, words: U32, vectors: Vectors) -> F32:
    """`Vectors.likeness` for groups that are scattered."""
    keys = groups.astype(np.uint64) << np.uint64(32) | np.arange(len(groups), dtype=np.uint32)
    keys.sort()
    by_group, likeness = keys.astype(np.uint32), np.empty(len(groups), np.float32)
    starts = np.cumsum(np.append(0, np.bincount(groups)), dtype=np.uint32)
    likeness[by_group] = vectors.likeness(starts, words.take(by_group))
    return likeness


@kernel
def _pack(values: F32, shift: int, packed: Out[U32]) -> None:
    """Writing to one byte of a uint32 can be vectorised, unlike writing every sixteenth byte."""
    for i in range(len(values)):
        level = np.rint(values[i] * np.float32(1 / STEP))
        level = level if level < np.float32(127) else np.float32(127)
        level = level if level > np.float32(-127) else np.float32(-127)
        packed[i] |= np.uint32((np.int32(level) & 0xFF) << shift)
