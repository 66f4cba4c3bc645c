"""Fills a hash table of a probing file, a window of slots at a time.

Of two keys that meet, the larger one moves on (Amble and Knuth 1974). The order of insertion then
does not matter, so any number of threads and windows gives the same bytes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np

from ngram_lm.runtime.arrays.indexing import place_in_groups
from ngram_lm.runtime.kernels import AHEAD, I64, U32, Out, kernel
from ngram_lm.runtime.kernels.instructions import choose, load64, prefetch, store64
from ngram_lm.runtime.tasks.columns import Column, Joined, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.kenlm.probing import Slots, TableExtent

Entries = Callable[[slice], U32]  # Gives the cells of some entries. The first two are the key.

_MOST_WINDOWS = 1 << 10


@dataclass(frozen=True)
class HashTable:
    file: Column  # In cells.
    extent: TableExtent

    def fill(self, entries: Entries, count: int, workspace: Workspace) -> None:
        """Groups the entries by the window in which their search starts, and then fills each."""
        size = 2 * workspace.block if workspace.allocator.folder is None else workspace.batch
        bits = max(size, 2 * self.extent.slots // _MOST_WINDOWS).bit_length() - 1
        windows = spans(self.extent.slots, 1 << bits)
        grouped = workspace.allocator.column(count * self.extent.width, np.uint32)
        group = partial(self._group, entries, bits, len(windows), grouped)
        bounds = np.array(workspace.run(group, spans(count, size), "hashing"), np.int64)
        bounds = bounds.reshape(-1, len(windows) + 1).T
        jobs = [
            (window, Joined(grouped, starts, np.cumsum(np.append(0, ends - starts))))
            for window, starts, ends in zip(windows, bounds, bounds[1:])
        ]
        carried = np.empty(0, np.uint32)
        for (slots, left), window in zip(workspace.stream(self._filled, jobs, "writing"), windows):
            carried = np.append(self._write(window, slots, carried), left)
        for window in cycle(windows):  # A search goes on from the table's end to its start.
            if not len(carried):
                break
            carried = self._write(window, self.file[self._cells(window)], carried)

    def _group(
        self, entries: Entries, bits: int, windows: int, grouped: Column, span: slice
    ) -> I64:
        """Returns the bounds of each window's entries, in cells."""
        cells, width = entries(span), self.extent.width
        places, bounds = place_in_groups(self._homes(cells, 0, bits), windows)
        in_order = np.empty_like(cells)
        _move(cells, width, places, in_order)
        grouped[span.start * width : span.stop * width] = in_order
        return (bounds.astype(np.int64) + span.start) * width

    def _homes(self, entries: U32, first: int, bits: int = 0) -> U32:
        homes = np.empty(len(entries) // self.extent.width, np.uint32)
        _find_homes(Slots(entries, self.extent._replace(start=0)), first, bits, homes)
        return homes

    def _filled(self, job: tuple[slice, Column]) -> tuple[U32, U32]:
        """A window's slots, and the entries that ran over its end."""
        window, entries = job[0], np.require(job[1][:], requirements="O")
        slots = np.zeros((window.stop - window.start) * self.extent.width, np.uint32)
        return slots, self._insert(entries, self._homes(entries, window.start), slots)

    def _write(self, window: slice, slots: U32, carried: U32) -> U32:
        """With the entries from the window before. Returns those that run over this one too."""
        slots = np.require(slots, requirements="W")
        left = self._insert(carried, np.zeros(len(carried) // self.extent.width, np.uint32), slots)
        self.file[self._cells(window)] = slots
        return left

    def _insert(self, entries: U32, homes: U32, slots: U32) -> U32:
        left = np.empty_like(entries)
        return left[: _insert(entries, self.extent.width, homes, slots, left)].copy()

    def _cells(self, window: slice) -> slice:
        start, width = self.extent.start, self.extent.width
        return slice(start + width * window.start, start + width * window.stop)


@kernel
def _find_homes(entries: Slots, first: int, bits: int, homes: Out[U32]) -> None:
    """Counted from the slot `first`, and without the lowest `bits`."""
    for i in range(len(homes)):
        homes[i] = (entries.home(entries.key(i)) - first) >> bits


@kernel
def _move(entries: U32, width: int, places: U32, moved: Out[U32]) -> None:
    """An entry's last two cells move as one. If it has only three, they overlap its key."""
    for i in range(len(places)):
        store64(moved, (places[i] + 1) * width - 2, load64(entries, (i + 1) * width - 2))
        store64(moved, places[i] * width, load64(entries, i * width))


@kernel
def _insert(entries: Out[U32], width: int, homes: Out[U32], slots: Out[U32], left: Out[U32]) -> int:
    """No branch could foresee how far an entry must go, so they all take one step at a time.

    Returns how many cells are `left`, of the entries that ran over the end.
    """
    waiting, size, step, to_rest = len(homes), 0, np.uint64(width), np.uint64(width - 2)
    while waiting:
        kept = np.uint64(0)
        for i in range(np.uint64(waiting)):
            prefetch(slots, homes[np.uint64(min(int(np.int64(i)) + AHEAD, waiting - 1))] * step)
            key, rest = load64(entries, i * step), load64(entries, i * step + to_rest)
            cell = homes[i] * step
            if cell >= np.uint64(len(slots)):
                store64(left, size + width - 2, rest)
                store64(left, size, key)
                size += width
                continue
            met, its_rest = load64(slots, cell), load64(slots, cell + to_rest)
            stays = met - np.uint64(1) < key  # An empty slot counts as the largest key.
            store64(slots, cell + to_rest, choose(stays, its_rest, rest))
            store64(slots, cell, choose(stays, met, key))
            store64(entries, kept * step + to_rest, choose(stays, rest, its_rest))
            store64(entries, kept * step, choose(stays, key, met))
            homes[kept] = homes[i] + 1
            kept += np.uint64(met != 0)
        waiting = int(np.int64(kept))
    return size
