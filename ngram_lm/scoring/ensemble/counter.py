"""Counts keys so that each occurrence fades with time, in constant time and bounded memory.

A fading count is kept as its value when it was last raised, and the time of that. Time is counted
in tokens, from 1. After `WINDOW` tokens a count is too faint to keep.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import AHEAD, F32, I64, U64, Bools, Out, routine
from ngram_lm.runtime.kernels.instructions import multiply_high, prefetch

HALF_LIVES = 40, 300, 2500
WINDOW = 1 << 16
SUMS = 4  # For each key: a count for each half-life, and a total of values with the longest.

_STRIDE = 256  # The square root of WINDOW.
_CELLS = np.uint64(4)  # Of an entry: its key, its time, and two that hold the sums.
_TIME, _SUMS = np.uint64(1), np.uint64(2)
_1, _2, _3 = map(np.uint64, range(1, SUMS))


def _shares_left(ages: I64) -> F32:
    """Tiny shares become 0, since arithmetic on the tiniest floats is slow."""
    shares = 0.5 ** (ages[:, None] / [*HALF_LIVES, HALF_LIVES[-1]])
    return np.where((shares > 1e-9) & (ages[:, None] < WINDOW), shares, 0).astype("f4").ravel()


_FINE, _COARSE = (_shares_left(np.arange(_STRIDE + 1) * step) for step in (1, _STRIDE))


@routine
def _four(floats: F32, at: Any) -> tuple[Any, Any, Any, Any]:
    return floats[at], floats[at + _1], floats[at + _2], floats[at + _3]


class Clock(NamedTuple):
    """A column for each thing that the counter must know of some tokens."""

    times: I64
    horizons: I64  # What happened before this time is forgotten. It never goes back.
    is_counted: Bools


class FadingCounter(NamedTuple):
    """An ordered hash table (Amble and Knuth 1974), in which recent keys come first.

    A search ends at the first entry that is older than the horizon, so nothing is ever deleted.
    """

    cells: Out[U64]
    floats: Out[F32]  # The same memory.

    @routine
    def home(self, key: Any) -> Any:
        return _CELLS * multiply_high(key, np.uint64(len(self.cells)) // _CELLS)

    @routine
    def after(self, entry: Any) -> Any:
        return entry + _CELLS if entry + _CELLS < np.uint64(len(self.cells)) else np.uint64(0)

    @routine
    def time(self, entry: Any) -> Any:
        return np.int64(self.cells[entry + _TIME])

    @routine
    def sums(self, entry: Any) -> Any:
        return _four(self.floats, _2 * (entry + _SUMS))

    @routine
    def read(self, key: Any, now: int, horizon: int) -> Any:
        entry = self.home(key)
        while (self.time(entry) >= horizon) & (self.cells[entry] != key):
            entry = self.after(entry)
        age = now - self.time(entry) if self.time(entry) >= horizon else WINDOW
        x = _four(_FINE, np.uint64(age % _STRIDE * SUMS))
        y = _four(_COARSE, np.uint64(age // _STRIDE * SUMS))
        s = self.sums(entry)
        return s[0] * x[0] * y[0], s[1] * x[1] * y[1], s[2] * x[2] * y[2], s[3] * x[3] * y[3]

    @routine
    def write(self, key: Any, now: int, horizon: int, sums: Any) -> None:
        """The key takes its first place, and each older entry that it displaces moves on."""
        entry, moving, time = self.home(key), key, now
        while True:
            found, then = self.cells[entry], self.time(entry)
            if then < time:
                displaced, floats, at = self.sums(entry), self.floats, _2 * (entry + _SUMS)
                floats[at], floats[at + _1], floats[at + _2], floats[at + _3] = sums
                self.cells[entry], self.cells[entry + _TIME] = moving, time
                if (then < horizon) | (found == key):
                    return
                moving, time, sums = found, then, displaced
            entry = self.after(entry)

    @routine
    def add(self, keys: U64, clock: Clock, values: F32, sums: F32) -> None:
        """Fill in the rows of `sums` with each key's as they were before it, and count the key."""
        size, one = len(keys), np.float32(1)
        for i in range(size):
            prefetch(self.cells, self.home(keys[min(i + AHEAD, size - 1)]))
            key, now, horizon = keys[i], clock.times[i], clock.horizons[i]
            a, b, c, total = self.read(key, now, horizon)
            sums[i], sums[size + i], sums[2 * size + i], sums[3 * size + i] = a, b, c, total
            if clock.is_counted[i]:
                self.write(key, now, horizon, (a + one, b + one, c + one, total + values[i]))


@routine
def cells_for(keys: int) -> Any:
    """For a counter that remembers at most so many keys at once."""
    return (2 * keys + 2) * np.int64(_CELLS)
