"""Any method, on counts whose rare n-grams were cut off.

If the listed followers of h account for a share s of its occurrences, the method's estimate gets
that share and the lower order the rest: s p(w|h) + (1 - s) p(w|h').
"""

from functools import partial

import numpy as np

from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.tasks.columns import Column
from ngram_lm.storage.trie.level import Run
from ngram_lm.training.counting.counter import CountLevel
from ngram_lm.training.counting.reconciling import follower_totals
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.smoother import Smoother


class CutOff(Smoother):
    def __init__(self, method: Smoother) -> None:
        self.method, self.name, self.given = method, method.name, method.given
        self.adjusts_counts = method.adjusts_counts  # type: ignore[misc]

    def fit(self, statistics: Statistics) -> None:
        self.method.fit(statistics)
        self.parameters = self.method.parameters
        self.shares: dict[int, Column] = {}  # By order, s for each n-gram's context.
        workspace, levels = statistics.workspace, statistics.levels
        for order in statistics.orders[1:]:
            below, level = levels[order - 2 : order]
            self.shares[order] = shares = workspace.allocator.column(len(level), np.float64)
            workspace.run(partial(_find_shares, below, level, shares), level.runs(workspace))

    def estimate(self, block: Block) -> Estimate:
        own = self.method.estimate(block)
        if not isinstance(block.ngrams, slice) or not len(block.counts):
            return own
        shares = self.shares[block.order][block.ngrams]
        # A context without followers has the weight 1, which any share leaves as it is.
        by_context = shares.take(block.starts[:-1] - block.starts[0], mode="clip")
        return own._replace(
            probs=shares * own.probs + (1 - shares) * block.lower,
            backoffs=by_context * own.backoffs + (1 - by_context),
        )


def _find_shares(below: CountLevel, level: CountLevel, shares: Column, run: Run) -> None:
    by_context = follower_totals(level, run) / np.maximum(below.counts[run.contexts], 1)
    shares[run.ngrams] = by_context.take(owners(level.starts_in(run.contexts)))
