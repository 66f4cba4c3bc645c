"""Look-ups in, and histograms over, a column that may be too large for memory.

Links are indices into another column, the target. A target that does not fit is cut into windows,
and the links are grouped by window, as in a distribution sort. The number of windows is bounded, so
one may still be too large; its task then cuts it again in the same way.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.arrays.indexing import add_into, count_into, place_in_groups, scatter, take
from ngram_lm.runtime.kernels import I64, U32
from ngram_lm.runtime.tasks.columns import Column, Joined, even_spans, spans, spans_in
from ngram_lm.runtime.tasks.workspace import FAN_IN, Workspace


def gather(values: Column, links: Column, workspace: Workspace) -> Column:
    """`values[links]`. If the values fit in memory, each slice is worked out when it is read."""
    if workspace.holds(len(values) * values.dtype.itemsize):
        return _Taken(values[:], links)
    routes = _Routes.of(links, len(values), workspace)
    windows = [Joined.of(values, window) for window in routes.windows]
    answer = partial(gather_now, workspace=workspace.for_one_task())
    answers = workspace.run(partial(_apply, answer), list(zip(windows, routes.grouped(workspace))))
    taken = workspace.allocator.column(len(links), values.dtype)
    workspace.run(partial(routes.ungroup, answers, taken), routes.stretches)
    return taken


def gather_now(values: Column, links: Column, workspace: Workspace) -> Column:
    """The same, in a column that does not keep the values in memory."""
    taken = gather(values, links, workspace)
    if not isinstance(taken, _Taken):
        return taken
    stored = workspace.allocator.column(len(links), values.dtype)
    workspace.run(partial(_copy, taken, stored, 0), spans(len(links), workspace.batch))
    return stored


def histogram(
    links: Column, size: int, workspace: Workspace, weights: Column | None = None
) -> Column:
    """For each of a target's `size` items, the number of links to it, or their weights' sum."""
    dtype = np.dtype(np.uint32) if weights is None else weights.dtype
    if workspace.holds(size * dtype.itemsize):
        sums = np.zeros(size, dtype)
        for span in spans(len(links), workspace.batch):
            if weights is None:
                count_into(links[span], 0, sums)
            else:
                add_into(links[span], weights[span], sums)
        return workspace.allocator.keep(sums)
    routes, totals = _Routes.of(links, size, workspace), workspace.allocator.column(size, dtype)
    groups = routes.grouped(workspace)
    own_weights = [None] * len(groups) if weights is None else routes.grouped(workspace, weights)
    count = partial(_count_window, totals, workspace.for_one_task())
    workspace.run(partial(_apply, count), list(zip(routes.windows, groups, own_weights)))
    return totals


def _apply(function: Any, arguments: tuple[Any, ...]) -> Any:
    return function(*arguments)


def _copy(source: Column, target: Column, offset: int, span: slice) -> None:
    target[offset + span.start : offset + span.stop] = source[span]


def _count_window(
    totals: Column, workspace: Workspace, window: slice, links: Column, weights: Column | None
) -> None:
    sums = histogram(links, window.stop - window.start, workspace, weights)
    workspace.run(partial(_copy, sums, totals, window.start), spans(len(sums), workspace.batch))


@dataclass(frozen=True)
class _Taken:
    """`values[links]`, worked out only for the slices that are asked for."""

    values: NDArray[Any]
    links: Column

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def __len__(self) -> int:
        return len(self.links)

    def __getitem__(self, span: slice) -> NDArray[Any]:
        return take(self.values, self.links[span])

    def __setitem__(self, span: slice, values: NDArray[Any]) -> None:
        raise TypeError("a gathered column is read-only")


class _Stretch(NamedTuple):
    """The links of one task."""

    links: slice
    cursors: I64  # For each window, how many earlier links point into it.


class _LinkBatch(NamedTuple):
    """The links that a task has in memory."""

    span: slice
    links: U32
    places: U32  # Where each goes when they are grouped by window.
    runs: list[tuple[slice, slice]]  # For each window: its links there, and in its own group.


@dataclass(frozen=True)
class _Routes:
    """Where links go when they are grouped by window. Each group keeps them in their order."""

    links: Column
    windows: list[slice]
    stretches: list[_Stretch]
    sizes: I64  # Of the groups.
    batch: int

    @classmethod
    def of(cls, links: Column, size: int, workspace: Workspace) -> "_Routes":
        count = min(max(-(-size // workspace.part), workspace.threads, 2), FAN_IN)
        windows, batch = even_spans(size, count), workspace.batch
        own = even_spans(len(links), min(4 * workspace.threads, -(-len(links) // batch) or 1))
        sizes = workspace.run(partial(_count_by_window, links, windows, batch), own, "routing")
        cursors = np.cumsum([np.zeros(len(windows), np.int64), *sizes], axis=0)
        return cls(links, windows, list(map(_Stretch, own, cursors)), cursors[-1], batch)

    def grouped(self, workspace: Workspace, values: Column | None = None) -> list[Column]:
        """For each window, its links counted from its start; or the values that go with them."""
        dtype = np.uint32 if values is None else values.dtype
        groups = [workspace.allocator.column(size, dtype) for size in self.sizes.tolist()]
        workspace.run(partial(self._group, values, groups), self.stretches, "routing")
        return groups

    def _group(self, values: Column | None, groups: list[Column], stretch: _Stretch) -> None:
        for batch in self._batches(stretch):
            own = batch.links if values is None else values[batch.span]
            grouped = np.empty_like(own)
            scatter(own, batch.places, grouped)
            for window, group, (run, target) in zip(self.windows, groups, batch.runs):
                group[target] = grouped[run] - window.start if values is None else grouped[run]

    def ungroup(self, groups: list[Column], values: Column, stretch: _Stretch) -> None:
        for batch in self._batches(stretch):
            runs = [group[source] for group, (_, source) in zip(groups, batch.runs)]
            values[batch.span] = take(np.concatenate(runs), batch.places)

    def _batches(self, stretch: _Stretch) -> Iterator[_LinkBatch]:
        cursors = stretch.cursors
        for span in spans_in(stretch.links, self.batch):
            links = self.links[span]
            places, bounds = place_in_groups(links // self.windows[0].stop, len(self.windows))
            before, cursors = cursors, cursors + np.diff(bounds)
            runs = map(slice, bounds[:-1].tolist(), bounds[1:].tolist())
            in_groups = map(slice, before.tolist(), cursors.tolist())
            yield _LinkBatch(span, links, places, list(zip(runs, in_groups)))


def _count_by_window(links: Column, windows: list[slice], batch: int, stretch: slice) -> U32:
    counts = np.zeros(len(windows), np.uint32)
    for span in spans_in(stretch, batch):
        count_into(links[span] // windows[0].stop, 0, counts)
    return counts
