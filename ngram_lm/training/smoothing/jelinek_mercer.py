"""Jelinek-Mercer: p(w|h) = L c(hw)/C(h) + (1 - L) p(w|h'), with L given or fitted by EM.

A fitted L depends on the order, on C(h) and on C(h)/T(h). Those two place a context on a
logarithmic grid, whose cells are pooled into buckets that hold enough held-out tokens.

The textbook's form has a weight for each order: p(w|h) = sum of W_n c(h_n w)/C(h_n). It is the
same recursion with L = W_n / (W_1 + ... + W_n), which also rescales the weights where a context
was never seen.
"""

import math
from itertools import accumulate

import numpy as np

from ngram_lm.errors import OptionError, warn
from ngram_lm.runtime.kernels import F64, I64, Out, kernel
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.training.counting.held_out import HeldOut, HeldOutText
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block, Estimate
from ngram_lm.training.smoothing.smoother import Parameter, Smoother, rounded

_DEFAULT_WEIGHT = 0.5
_ROWS, _COLUMNS, _COLUMNS_AN_OCTAVE = 24, 48, 4
_TOKENS_A_BUCKET = 300
_BUCKETS_A_ROW = 4
_ITERATIONS = 25
_SUM_TOLERANCE = 0.002  # So that 0.333 will do for a third.


class JelinekMercer(Smoother):
    parameter = Parameter(
        "a weight with 0 <= L < 1, or one for each order, as in 0.1,0.3,0.6", lambda x: 0 <= x < 1
    )
    uses_held_out = True

    def _parse(self, text: str) -> float | tuple[float, ...]:
        if "," not in text:
            return super()._parse(text)
        try:
            weights = tuple(map(float, text.split(",")))
        except ValueError:
            weights = (math.nan,)
        if not (min(weights) >= 0 and abs(sum(weights) - 1) <= _SUM_TOLERANCE):
            raise OptionError(f"{self.name} needs weights from 0 to 1 that sum to 1, not {text!r}")
        return weights

    def fit(self, statistics: Statistics) -> None:
        self.weights: F64 | None = None  # By order and cell, if they are fitted.
        order = statistics.order
        self.check_order(order)
        if isinstance(self.given, tuple):
            # Where the lower orders have no weight at all, the longest seen context has it all.
            shares = [
                x / total if total else 1 for x, total in zip(self.given, accumulate(self.given))
            ]
            self.by_order = np.array(shares[-order:])
            self.parameters = {"weights": list(self.given[-order:])}
            if len(self.given) > order:
                self.parameters["uniform_weight"] = self.given[0]
            return
        self.by_order = np.full(order, _DEFAULT_WEIGHT if self.given is None else self.given)
        if self.given is None and (held_out := statistics.held_out()):
            uniform, allocator = 1 / statistics.vocabulary_size, statistics.workspace.allocator
            self.weights, self.by_order = _fit_weights(held_out, uniform, allocator)
        elif self.given is None:
            warn(f"{self.name}: too little text to hold some out; using L = {_DEFAULT_WEIGHT}")
        self.parameters = {"weights": rounded(self.by_order)}

    def estimate(self, block: Block) -> Estimate:
        weight = self.by_order[block.order - 1]
        if self.weights is not None:
            cells = _cells(block.total(block.counts), block.followers)
            weight = self.weights[block.order - 1].take(cells)
        return block.interpolate(block.counts, released=(1 - weight) * block.counts)


def _cells(totals: F64, followers: F64) -> I64:
    rows = np.minimum(np.log2(totals), _ROWS - 1).astype(np.int64)
    columns = np.minimum(_COLUMNS_AN_OCTAVE * np.log2(totals / followers), _COLUMNS - 1)
    return rows * _COLUMNS + columns.astype(np.int64)


def _pool(sizes: I64, least: int) -> I64:
    """A group for each item, such that the sizes of a group's consecutive items reach `least`."""
    groups, group, held, left = np.empty(len(sizes), np.int64), 0, 0, int(sizes.sum())
    for index, size in enumerate(sizes.tolist()):
        if held >= least and left >= least:
            group, held = group + 1, 0
        groups[index], held, left = group, held + size, left - size
    return groups


def _buckets(grid: I64) -> I64:
    """For each cell of the grid, the first cell of its bucket's row plus the bucket's number."""
    rows = _pool(grid.sum(axis=1), _BUCKETS_A_ROW * _TOKENS_A_BUCKET)
    pooled = [_pool(grid[rows == row].sum(axis=0), _TOKENS_A_BUCKET) for row in range(rows[-1] + 1)]
    return (np.array(pooled)[rows] + rows[:, None] * _COLUMNS).ravel()


def _cells_by_token(part: HeldOut) -> I64:
    """For each token and then each order: its cell among all the orders' grids, or -1 if unseen."""
    cells = np.full(part.totals.shape, -1)
    for order, seen in enumerate(part.totals > 0):
        own = _cells(part.totals[order, seen], part.followers[order, seen])
        cells[order, seen] = own + order * _ROWS * _COLUMNS
    return cells.T.ravel()


def _fit_weights(held_out: HeldOutText, uniform: float, allocator: Allocator) -> tuple[F64, F64]:
    """L for each order and cell; and for each order, its mean over the held-out tokens."""
    orders, parts = held_out.order, []
    grids = np.zeros((orders, _ROWS, _COLUMNS), np.int64)
    for part in held_out:
        cells = _cells_by_token(part)
        grids += np.bincount(cells[cells >= 0], minlength=grids.size).reshape(grids.shape)
        frequencies = (part.counts / np.maximum(part.totals, 1)).T.ravel()
        parts.append((allocator.keep(frequencies), allocator.keep(cells)))
    bucket_of_cell = np.array([_buckets(grid) + i * grid.size for i, grid in enumerate(grids)])
    weights = np.full(bucket_of_cell.size, _DEFAULT_WEIGHT)
    for _ in range(_ITERATIONS):
        # One imagined token, shared evenly, keeps L inside (0, 1) and serves empty buckets.
        used, reached = np.full(len(weights), _DEFAULT_WEIGHT), np.ones(len(weights))
        for own_frequencies, own_cells in parts:
            tokens = own_frequencies[:], own_cells[:], bucket_of_cell.ravel()
            _expect(*tokens, weights, uniform, np.empty(orders), used, reached)
        weights = used / reached
    by_cell, sizes = weights[bucket_of_cell], grids.reshape(orders, -1) + 1e-9
    return by_cell, np.average(by_cell, axis=1, weights=sizes)


@kernel
def _expect(
    frequencies: F64,
    cells: I64,
    bucket_of_cell: I64,
    weights: F64,
    uniform: float,
    posteriors: Out[F64],
    used: Out[F64],
    reached: Out[F64],
) -> None:
    """The E step: how often the held-out tokens reached each bucket, and came from it."""
    for first in range(0, len(cells), len(posteriors)):
        prob, orders = uniform, 0
        while orders < len(posteriors) and cells[first + orders] >= 0:
            weight = weights[bucket_of_cell[cells[first + orders]]]
            own = weight * frequencies[first + orders]
            prob = own + (1 - weight) * prob
            posteriors[orders] = own / prob
            orders += 1
        reach = 1.0
        for order in range(orders - 1, -1, -1):
            bucket = bucket_of_cell[cells[first + order]]
            used[bucket] += reach * posteriors[order]
            reached[bucket] += reach
            reach *= 1 - posteriors[order]
