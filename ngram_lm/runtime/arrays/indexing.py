"""Random access by uint32 indices. numpy would widen them first, and does not prefetch."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.kernels import F64, I64, U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import prefetch

_Array = TypeVar("_Array", bound=NDArray[Any])

# An item takes a nanosecond or two, and memory can take over a hundred to answer.
_FAR_AHEAD = 192
_CACHED_ITEMS = 1 << 16  # So few stay in the cache.


@routine
def upcoming(indices: U32, i: Any) -> Any:
    """The index that a short loop should prefetch for, when it is at `indices[i]`."""
    return indices[np.uint64(min(i + _FAR_AHEAD, len(indices) - 1))]


def take(values: _Array, indices: U32, out: Any = None) -> _Array:
    """`values[indices]`, for items of 4 or 8 bytes. An index past the end takes the last one."""
    out = np.empty(len(indices), values.dtype) if out is None else out
    loop, kind = (_take_narrow, np.uint32) if values.itemsize == 4 else (_take_wide, np.uint64)
    loop(values.view(kind), indices, out.view(kind))
    return out


@routine
def _take(values: Any, indices: U32, out: Any) -> None:
    last, is_large = np.uint64(len(values) - 1), len(values) > _CACHED_ITEMS
    for i in range(len(indices)):
        if is_large:
            prefetch(values, upcoming(indices, i))
        out[i] = values[min(np.uint64(indices[i]), last)]


@kernel
def _take_narrow(values: U32, indices: U32, out: Out[U32]) -> None:
    _take(values, indices, out)


@kernel
def _take_wide(values: U64, indices: U32, out: Out[U64]) -> None:
    _take(values, indices, out)


def scatter(values: NDArray[Any], places: U32, target: NDArray[Any]) -> None:
    """`target[places] = values`, for items of 4 or 8 bytes."""
    is_narrow = values.itemsize == 4
    loop, kind = (_scatter_narrow, np.uint32) if is_narrow else (_scatter_wide, np.uint64)
    loop(values.view(kind), places, target.view(kind))


@routine
def _scatter(values: Any, places: U32, target: Any) -> None:
    for i in range(len(places)):
        prefetch(target, upcoming(places, i))
        target[places[i]] = values[i]


@kernel
def _scatter_narrow(values: U32, places: U32, target: Out[U32]) -> None:
    _scatter(values, places, target)


@kernel
def _scatter_wide(values: U64, places: U32, target: Out[U64]) -> None:
    _scatter(values, places, target)


@kernel
def count_into(items: U32, lowest: int, counts: Out[U32]) -> None:
    for i in range(len(items)):
        prefetch(counts, upcoming(items, i) - lowest)
        counts[np.uint64(items[i] - lowest)] += 1


def sum_by(groups: U32, values: _Array, size: int) -> _Array:
    sums: Any = np.zeros(size, values.dtype)
    add_into(groups, values, sums)
    return sums


def add_into(groups: U32, values: NDArray[Any], sums: NDArray[Any]) -> None:
    """`np.add.at(sums, groups, values)`, for uint32, int64 or float64."""
    loops: dict[str, Any] = {"u": _add_narrow, "i": _add_wide, "f": _add_floats}
    loops[values.dtype.kind](groups, values, sums)


@routine
def _add(groups: U32, values: Any, sums: Any) -> None:
    for i in range(len(groups)):
        sums[groups[i]] += values[i]


@kernel
def _add_narrow(groups: U32, values: U32, sums: Out[U32]) -> None:
    _add(groups, values, sums)


@kernel
def _add_wide(groups: U32, values: I64, sums: Out[I64]) -> None:
    _add(groups, values, sums)


@kernel
def _add_floats(groups: U32, values: F64, sums: Out[F64]) -> None:
    _add(groups, values, sums)


def place_in_groups(groups: U32, count: int) -> tuple[U32, U32]:
    """A stable counting sort: where each item goes, and the bounds of the groups."""
    places, bounds = np.empty_like(groups), np.zeros(count + 2, np.uint32)
    _place_in_groups(groups, bounds, places)
    return places, bounds[:-1]


@kernel
def _place_in_groups(groups: U32, bounds: Out[U32], places: Out[U32]) -> None:
    """`bounds` holds the cursors, shifted so as to end as the bounds."""
    for group in groups:
        bounds[group + 2] += 1
    for i in range(2, len(bounds)):
        bounds[i] += bounds[i - 1]
    for i in range(len(groups)):
        places[i] = bounds[groups[i] + 1]
        bounds[groups[i] + 1] += 1


def ranking_of(contexts: U32, words: U32) -> U32:
    """The indices by context and word: a sort by word, then a stable counting sort by context."""
    halves = np.empty((len(words), 2), np.uint32)
    halves[:, 0], halves[:, 1] = np.arange(len(words), dtype=np.uint32), words
    halves.view(np.uint64).sort(axis=0)
    by_word, ranking = halves[:, 0].copy(), np.empty(len(words), np.uint32)
    groups = take(contexts, by_word) - contexts.min(initial=np.iinfo(np.uint32).max)
    scatter(by_word, place_in_groups(groups, int(groups.max(initial=0)) + 1)[0], ranking)
    return ranking
