"""Takes a smoother through the counts, an order and a block at a time."""

from dataclasses import dataclass

import numpy as np

from ngram_lm.arrays.logarithms import log10_of
from ngram_lm.counting.counter import CountLevel
from ngram_lm.counting.statistics import Statistics
from ngram_lm.smoothing.block import Block
from ngram_lm.smoothing.smoother import Smoother
from ngram_lm.tasks.columns import Column, discard
from ngram_lm.text.lexicon import BOS
from ngram_lm.trie.description import Description
from ngram_lm.trie.level import Run
from ngram_lm.trie.tables import TableLevel, Tables, select


def estimate(smoother: Smoother, statistics: Statistics, last_use: bool = False) -> Tables:
    """With `last_use`, the counts make room for the probabilities as the work goes on."""
    smoother.fit(statistics)
    workspace, allocator = statistics.workspace, statistics.workspace.allocator
    unigrams, below = _estimate_unigrams(smoother, statistics)
    if last_use:
        statistics.release_unused(smoother.adjusts_counts)
    levels, kept = [unigrams], [allocator.keep(statistics.listed_words)]
    for order, counted in enumerate(statistics.levels[1 : statistics.order], 2):
        size, contexts = len(counted), len(counted.starts) - 1
        values = allocator.column(size, np.float32), allocator.column(contexts, np.float32)
        step = _Step(
            smoother,
            order,
            counted,
            counts=statistics.counts(order, smoother.adjusts_counts),
            threshold=statistics.threshold(order),
            opening=statistics.opening(order),
            from_below=[statistics.links(order).gather(column, workspace) for column in below],
            for_above=[
                allocator.column(size, np.float64) for _ in below if order < statistics.order
            ],
            listed=allocator.column(size, np.bool_) if any(statistics.prune) else None,
            table=TableLevel(counted.starts, counted.words, *values),
        )
        workspace.run(step, counted.runs(workspace), f"smoothing order {order}")
        discard(*below, *step.from_below)
        below = step.for_above
        levels.append(step.table)
        kept += [] if step.listed is None else [step.listed]
        del step
        if last_use:
            statistics.release(order)
    description = Description(str(smoother), statistics.corpus.tokenizer)
    tables = Tables(statistics.corpus.vocabulary, levels, description)
    return select(tables, kept, workspace) if any(statistics.prune) else tables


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
    probs[BOS] = probs[~listed] = 0
    for_above = [probs]
    if result.normalizers is not None:
        for_above.append(np.zeros(len(counts)))
        for_above[1][seen] = result.normalizers
    counted, keep = statistics.levels[0], statistics.workspace.allocator.keep
    values = keep(log10_of(probs, ceiling=0)), np.zeros(1, np.float32)
    return TableLevel(counted.starts, counted.words, *values), list(map(keep, for_above))


@dataclass(frozen=True)
class _Step:
    """The task that estimates a run of one order."""

    smoother: Smoother
    order: int
    counted: CountLevel
    counts: Column
    threshold: int
    opening: slice
    from_below: list[Column]  # For each n-gram, its suffix's probability and normalizers value.
    for_above: list[Column]
    listed: Column | None
    table: TableLevel

    def __call__(self, run: Run) -> None:
        lower, *normalizers = (column[run.ngrams] for column in self.from_below)
        listed = np.ones(len(lower), np.bool_)
        if self.listed is not None:
            self.listed[run.ngrams] = listed = self.counted.counts[run.ngrams] > self.threshold
        starts, counts = self.counted.starts_in(run.contexts), self.counts[run.ngrams]
        columns = starts, counts, lower, listed, run.own(self.opening)
        result = self.smoother.estimate(Block(self.order, run.ngrams, *columns, *normalizers))
        self.table.log10_probs[run.ngrams] = log10_of(result.probs, ceiling=0)
        self.table.log10_backoffs[run.contexts] = log10_of(result.backoffs)
        for column, values in zip(self.for_above, (result.probs, result.normalizers)):
            column[run.ngrams] = np.asarray(values)
