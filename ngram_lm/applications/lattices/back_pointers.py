"""A search's paths, as rows of int64 cells. The first cell names the row before."""

from typing import Any

import numpy as np

from ngram_lm.errors import option, whole_number
from ngram_lm.runtime.kernels import I64, Out, kernel, routine
from ngram_lm.text.spans import MIXER

MAX_PATHS = 2**40
PARENT = 0


@routine
def mixed(key: Any, value: Any) -> Any:
    """One step of a hash of cells."""
    product = (np.uint64(key) ^ np.uint64(value)) * MIXER
    return np.int64(product ^ (product >> np.uint64(29)))


@routine
def copy_cells(source: I64, start: int, target: I64, place: int, size: int) -> None:
    for cell in range(size):
        target[np.uint64(place + cell)] = source[np.uint64(start + cell)]


def with_room(rows: I64, used: int, live: I64, free: int) -> tuple[I64, int, I64]:
    """Drop the rows that lead to no `live` one, and see that half, and `free` more, are free.

    Returns the rows, how many are used, and the new numbers of the live ones. Their order stays.
    """
    numbers = np.zeros(used, np.int64)
    numbers[live] = 1
    kept = _compact(rows.ravel(), rows.shape[1], numbers)
    if 2 * kept + free > len(rows):
        larger = np.empty((3 * kept + 2 * free, rows.shape[1]), np.int64)
        larger[:kept] = rows[:kept]
        rows = larger
    return rows, kept, numbers[live]


@kernel
def _compact(cells: Out[I64], width: int, numbers: Out[I64]) -> int:
    """`numbers` comes with the live rows marked, and leaves with each kept row's new number."""
    for row in range(len(numbers) - 1, 0, -1):
        if numbers[row]:
            numbers[cells[row * width + PARENT]] = 1
    kept = 0
    for row in range(len(numbers)):
        if numbers[row]:
            for cell in range(width):
                cells[kept * width + cell] = cells[row * width + cell]
            if row:
                cells[kept * width + PARENT] = numbers[cells[kept * width + PARENT]]
            numbers[row] = kept
            kept += 1
    return kept


def path_to(rows: I64, last: int) -> I64:
    """The rows that lead to this one, in order, without row 0, from which all paths start."""
    numbers = np.empty(last, np.int64)
    return rows.take(numbers[_trace(rows.ravel(), rows.shape[1], last, numbers) :], axis=0)


@kernel
def _trace(cells: I64, width: int, row: int, numbers: Out[I64]) -> int:
    first = len(numbers)
    while row:
        first -= 1
        numbers[first], row = row, cells[row * width + PARENT]
    return first


def nbest_count(nbest: Any) -> int:
    """How many paths the user asks for."""
    return 1 if nbest is None else whole_number(nbest, option("nbest"), 1, MAX_PATHS)
