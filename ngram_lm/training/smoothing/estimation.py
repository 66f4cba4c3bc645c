"""Takes a smoother through the counts, an order and a block at a time."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from ngram_lm.runtime.arrays.exchange import gather
from ngram_lm.runtime.arrays.logarithms import log10_of
from ngram_lm.runtime.tasks.columns import Allocator, Column
from ngram_lm.storage.trie.level import Level, Run, opening
from ngram_lm.storage.trie.selection import select
from ngram_lm.storage.trie.tables import TableLevel, Tables
from ngram_lm.text.lexicon import BOS
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block
from ngram_lm.training.smoothing.smoother import Smoother


def estimate(smoother: Smoother, statistics: Statistics, keep_suffixes: bool = False) -> Tables:
    return Estimator(smoother, statistics, keep_suffixes).tables()


@dataclass(frozen=True)
class _OrderCounts:
    """What is needed to estimate one order above the first."""

    order: int
    level: Level
    suffixes: Column
    counts: Column  # Raw or adjusted, as the smoother wants them.
    opening: slice
    threshold: int
    raw_counts: Column | None  # Only for count pruning.


class Estimator:
    """Fits a smoother, and takes from the statistics just the columns that estimation needs.

    It lets go of each order's counts once they are used. So if the caller drops the statistics
    before calling `tables`, the counts make room for the probabilities as the work goes on.
    """

    def __init__(
        self, smoother: Smoother, statistics: Statistics, keep_suffixes: bool = False
    ) -> None:
        if statistics.corpus.is_cut_off and not smoother.fits_on_held_out:
            from ngram_lm.training.smoothing.cut_off import CutOff

            smoother = CutOff(smoother)
        smoother.fit(statistics)
        self._smoother, self._workspace = smoother, statistics.workspace
        self._vocabulary, self._listed_words = statistics.corpus.vocabulary, statistics.listed_words
        self._description = statistics.corpus.description(str(smoother), smoother.parameters)
        self._is_pruned = any(statistics.prune)
        counted = statistics.levels[: statistics.order]
        self._suffixes = [level.suffixes for level in counted] if keep_suffixes else None
        self._unigrams, self._below = _estimate_unigrams(smoother, statistics)
        self._orders = deque(
            _OrderCounts(
                order,
                Level(level.starts, level.words),
                level.suffixes,
                statistics.counts(order, smoother.adjusts_counts),
                opening(counted[:order]),
                statistics.threshold(order),
                level.counts if self._is_pruned else None,
            )
            for order, level in enumerate(counted[1:], 2)
        )

    def tables(self) -> Tables:
        """Can be called once."""
        levels, kept = [self._unigrams], [self._workspace.allocator.keep(self._listed_words)]
        while self._orders:
            level, listed = self._estimate_order(self._orders.popleft())
            levels.append(level)
            kept += [] if listed is None else [listed]
        tables = Tables(self._vocabulary, levels, self._description, self._suffixes)
        return select(tables, kept, self._workspace) if self._is_pruned else tables

    def _estimate_order(self, counted: _OrderCounts) -> tuple[TableLevel, Column | None]:
        """The order's table, and which of its n-grams count pruning keeps."""
        workspace, column, level = self._workspace, self._workspace.allocator.column, counted.level
        values = column(len(level), np.float32), column(len(level.starts) - 1, np.float32)
        # The next order reads these at random, which is far quicker if they stay in memory.
        fits = workspace.holds(8 * len(level) * len(self._below))
        for_above = Allocator() if fits else workspace.allocator
        step = _EstimationTask(
            self._smoother,
            counted,
            from_below=[gather(each, counted.suffixes, workspace) for each in self._below],
            for_above=[
                for_above.column(len(level), np.float64) for _ in self._below if self._orders
            ],
            listed=column(len(level), np.bool_) if self._is_pruned else None,
            table=TableLevel(level.starts, level.words, *values),
        )
        self._below = step.for_above
        workspace.run(step, level.runs(workspace), f"smoothing order {counted.order}")
        return step.table, step.listed


def _estimate_unigrams(
    smoother: Smoother, statistics: Statistics
) -> tuple[TableLevel, list[Column]]:
    """The words that occur follow the empty context, which backs off to the uniform 1/|V|."""
    counts, listed = statistics.counts(1, smoother.adjusts_counts)[:], statistics.listed_words
    seen, uniform = np.flatnonzero(counts), 1 / statistics.vocabulary_size
    starts, lower = np.array([0, len(seen)], np.uint32), np.full(len(seen), uniform)
    result = smoother.estimate(Block(1, seen, starts, counts[seen], lower, listed[seen], slice(0)))
    probs = np.full(len(counts), result.backoffs[0] * uniform)
    probs[seen] = result.probs
    probs[[BOS, *statistics.corpus.absent]] = probs[~listed] = 0
    for_above = [probs]
    if result.normalizers is not None:
        for_above.append(np.zeros(len(counts)))
        for_above[1][seen] = result.normalizers
    counted, keep = statistics.levels[0], statistics.workspace.allocator.keep
    values = keep(log10_of(probs, ceiling=0)), np.zeros(1, np.float32)
    return TableLevel(counted.starts, counted.words, *values), list(map(keep, for_above))


@dataclass(frozen=True)
class _EstimationTask:
    """The task that estimates a run of one order."""

    smoother: Smoother
    counted: _OrderCounts
    from_below: list[Column]  # For each n-gram, its suffix's probability and normalizers value.
    for_above: list[Column]
    listed: Column | None
    table: TableLevel

    def __call__(self, run: Run) -> None:
        lower, *normalizers = (column[run.ngrams] for column in self.from_below)
        counted, listed = self.counted, np.ones(len(lower), np.bool_)
        if self.listed is not None and counted.raw_counts is not None:
            self.listed[run.ngrams] = listed = counted.raw_counts[run.ngrams] > counted.threshold
        starts, counts = counted.level.starts_in(run.contexts), counted.counts[run.ngrams]
        columns = starts, counts, lower, listed, run.own(counted.opening)
        result = self.smoother.estimate(Block(counted.order, run.ngrams, *columns, *normalizers))
        self.table.log10_probs[run.ngrams] = log10_of(result.probs, ceiling=0)
        self.table.log10_backoffs[run.contexts] = log10_of(result.backoffs)
        for column, values in zip(self.for_above, (result.probs, result.normalizers)):
            column[run.ngrams] = np.asarray(values)
