"""Look-ups in, and histograms over, a column that may be too large for memory."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.arrays.indexing import count_into, place_in_groups, scatter, take
from ngram_lm.kernels import U32
from ngram_lm.tasks.columns import Column, discard, spans
from ngram_lm.tasks.workspace import Workspace


@dataclass(frozen=True)
class _Taken:
    """`values[links]`, worked out only for the slices that are asked for."""

    values: Column
    links: Column

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def __len__(self) -> int:
        return len(self.links)

    def __getitem__(self, span: slice) -> NDArray[Any]:
        return take(self.values[:], self.links[span])

    def __setitem__(self, span: slice, values: NDArray[Any]) -> None:
        raise TypeError("a gathered column is read-only")


class Links:
    """A column of indices into another column, the target.

    On disk the target is cut into windows that fit in memory, and each part of the links is
    grouped by window. A window's task then reads just its own links, one run from each part.
    """

    def __init__(self, links: Column, target_size: int, workspace: Workspace) -> None:
        self.links, self.target_size = links, target_size
        self.in_memory = workspace.allocator.folder is None
        self.window = max(target_size, 1) if self.in_memory else workspace.part
        self.parts = spans(len(links), workspace.part)
        self.windows = spans(target_size, self.window)
        self.grouped = links
        self.bounds = [np.array([part.start, part.stop]) for part in self.parts]
        if not self.in_memory:
            self.grouped = workspace.allocator.column(len(links), np.uint32)
            self.bounds = workspace.run(self._group, self.parts, "routing")

    def histogram(self, workspace: Workspace) -> Column:
        """How many links point at each item of the target."""
        if self.in_memory:
            return self._count(slice(0, self.target_size))
        totals = workspace.allocator.column(self.target_size, np.uint32)
        workspace.run(partial(self._count_into, totals), self.windows)
        return totals

    def gather(self, values: Column, workspace: Workspace) -> Column:
        """`values[links]`."""
        if self.in_memory:
            return _Taken(values, self.links)
        answers, taken = (workspace.allocator.column(len(self.links), values.dtype) for _ in "ab")
        workspace.run(partial(self._answer, values, answers), self.windows)
        workspace.run(partial(self._ungroup, answers, taken), self.parts)
        discard(answers)
        return taken

    def release(self) -> None:
        if not self.in_memory:
            discard(self.grouped)

    def _places(self, part: slice) -> tuple[U32, U32, U32]:
        """A part's links, where each goes when they are grouped, and the bounds of the groups."""
        links = self.links[part]
        return links, *place_in_groups(links // np.uint32(self.window), len(self.windows))

    def _group(self, part: slice) -> NDArray[Any]:
        links, places, bounds = self._places(part)
        grouped = np.empty_like(links)
        scatter(links, places, grouped)
        self.grouped[part] = grouped
        return bounds.astype(np.int64) + part.start

    def _ungroup(self, answers: Column, taken: Column, part: slice) -> None:
        taken[part] = take(answers[part], self._places(part)[1])

    def _runs(self, window: slice) -> list[slice]:
        index = window.start // self.window
        return [slice(*bounds[index : index + 2].tolist()) for bounds in self.bounds]

    def _count(self, window: slice) -> U32:
        counts = np.zeros(window.stop - window.start, np.uint32)
        for run in self._runs(window):
            count_into(self.grouped[run], window.start, counts)
        return counts

    def _count_into(self, totals: Column, window: slice) -> None:
        totals[window] = self._count(window)

    def _answer(self, values: Column, answers: Column, window: slice) -> None:
        loaded = values[window]
        for run in self._runs(window):
            answers[run] = take(loaded, self.grouped[run] - np.uint32(window.start))
