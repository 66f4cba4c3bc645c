"""Fills the hash tables of a probing file, a window of slots at a time if memory is short.

Of two keys that meet, the larger one moves on (Amble and Knuth 1974). The order of insertion then
does not matter, so any number of threads and windows gives the same bytes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.indexing import place_in_groups
from ngram_lm.runtime.kernels import AHEAD, I64, U32, Out, kernel
from ngram_lm.runtime.kernels.instructions import choose, load64, prefetch, store64
from ngram_lm.runtime.tasks.columns import Column, Joined, even_spans, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.kenlm.probing import Extent, Slots

_MOST_WINDOWS = 1 << 10
_STRETCH = 1 << 8  # Slots that are read back at a time, for entries that ran over a window's end.


class Entries(NamedTuple):
    """What goes into the slots. Each entry is a slot's cells, of which two are its key."""

    size: int
    cells: Callable[[slice], U32]

    @classmethod
    def of(cls, cells: Column, width: int) -> "Entries":
        return cls(len(cells) // width, partial(_entries_in, cells, width))


@dataclass(frozen=True)
class HashTable:
    file: Column  # In cells.
    extent: Extent

    def fill_window(self, block: int, window: slice, entries: Entries) -> U32:
        """Returns the entries that ran over its end."""
        slots = np.zeros((window.stop - window.start) * self.extent.width, np.uint32)
        left = [
            self._insert(entries.cells(span), window, slots, are_carried=False)
            for span in spans(entries.size, block)
        ]
        self.file[self._cells(window)] = slots
        return np.concatenate([slots[:0], *left])

    def carry_on(self, entries: U32, first: int) -> None:
        """Into the slots that have been written, from this one on and round the table's end."""
        while len(entries):
            first %= self.extent.slots
            window = slice(first, min(first + _STRETCH, self.extent.slots))
            slots = self.file[self._cells(window)]
            entries = self._insert(entries, window, slots, are_carried=True)
            self.file[self._cells(window)], first = slots, window.stop

    def _cells(self, window: slice) -> slice:
        return slice(
            *(self.extent.start + self.extent.width * x for x in (window.start, window.stop))
        )

    def _insert(self, entries: U32, window: slice, slots: U32, are_carried: bool) -> U32:
        homes = np.zeros(len(entries) // self.extent.width, np.int64)
        if not are_carried:
            _find_homes(Slots(entries, self.extent._replace(start=0)), window.start, homes)
        return entries[: _insert(entries, self.extent.width, homes, slots)].copy()

    def by_window(self, entries: Entries, workspace: Workspace) -> list[tuple[slice, Entries]]:
        """For each window, the entries whose search starts in it."""
        slots, width = self.extent.slots, self.extent.width
        if workspace.allocator.folder is None or not entries.size:
            return [(slice(0, slots), entries)]
        windows = even_spans(slots, min(-(-slots // workspace.part), _MOST_WINDOWS))
        grouped = workspace.allocator.column(entries.size * width, np.uint32)
        group = partial(self._group, entries, windows, grouped)
        bounds = np.array(workspace.run(group, spans(entries.size, workspace.batch), "routing"))
        jobs = []
        for window, starts, ends in zip(windows, bounds.T, bounds.T[1:]):
            own = Joined(grouped, starts, np.cumsum(np.append(0, ends - starts)))
            jobs.append((window, Entries.of(own, width)))
        return jobs

    def _group(self, entries: Entries, windows: list[slice], grouped: Column, span: slice) -> I64:
        """Returns the bounds of the windows' entries, in cells."""
        cells, width = entries.cells(span), self.extent.width
        homes = np.empty(span.stop - span.start, np.int64)
        _find_homes(Slots(cells, self.extent._replace(start=0)), 0, homes)
        places, bounds = place_in_groups((homes // windows[0].stop).astype(np.uint32), len(windows))
        in_order = np.empty_like(cells)
        in_order.view(f"V{4 * width}")[places] = cells.view(f"V{4 * width}")
        grouped[span.start * width : span.stop * width] = in_order
        return (bounds.astype(np.int64) + span.start) * width


def _entries_in(cells: Column, width: int, span: slice) -> U32:
    return cells[span.start * width : span.stop * width]


def fill(tables: list[tuple[HashTable, Entries]], workspace: Workspace) -> None:
    """In memory a table is a single task, so it is the tables that share the threads."""
    jobs = [
        (table, *job) for table, entries in tables for job in table.by_window(entries, workspace)
    ]
    jobs.sort(key=lambda job: -job[2].size)
    left = workspace.run(partial(_fill_window, workspace.block), jobs, "writing")
    for (table, window, _), entries in zip(jobs, left):
        table.carry_on(entries, window.stop)


def _fill_window(block: int, job: tuple[HashTable, slice, Entries]) -> U32:
    return job[0].fill_window(block, *job[1:])


@kernel
def _find_homes(entries: Slots, first: int, homes: Out[I64]) -> None:
    for i in range(len(homes)):
        homes[i] = entries.home(entries.key(i)) - first


@kernel
def _insert(entries: Out[U32], width: int, homes: I64, slots: Out[U32]) -> int:
    """Leaves the entries that found no slot at the front, and returns their number of cells.

    An entry's last two cells move as one. If it has only three, they overlap its key.
    """
    left, last = 0, len(homes) - 1
    for i in range(len(homes)):
        ahead = homes[np.uint64(min(i + 2 * AHEAD, last))] * width
        prefetch(slots, ahead)
        prefetch(slots, ahead + 16)
        key, rest = load64(entries, i * width), load64(entries, (i + 1) * width - 2)
        cell = homes[i] * width
        while key and cell < len(slots):
            met, its_rest = load64(slots, cell), load64(slots, cell + width - 2)
            stays = met - np.uint64(1) < key  # An empty slot counts as the largest key.
            store64(slots, cell + width - 2, choose(stays, its_rest, rest))
            store64(slots, cell, choose(stays, met, key))
            key, rest = np.uint64(choose(stays, key, met)), np.uint64(choose(stays, rest, its_rest))
            cell += width
        if key:
            store64(entries, left + width - 2, rest)
            store64(entries, left, key)
            left += width
    return left
