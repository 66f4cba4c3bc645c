"""Sorts all the suffixes of a text in linear time, however much of it repeats.

This is induced sorting (SA-IS; Nong, Zhang and Chan 2009). A suffix is of type S if it is smaller
than the next one, and else of type L. It is LMS (leftmost S) if it is an S after an L. Two scans
induce the order of all suffixes from that of the LMS ones. That order is found by sorting a text
of at most half the length, which has a name for each stretch between two LMS positions.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.arrays.indexing import count_into, take
from ngram_lm.runtime.kernels import U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import choose, prefetch

MAX_SUFFIXES = (1 << 31) - 1

_FLAG = 1 << 31  # On a position whose predecessor the current scan does not place.
_POSITION = _FLAG - 1
_AHEAD = 32


def sort_suffixes(text: U32, alphabet: int, order: U32) -> U32:
    """Fills `order` with the positions, and returns where each token's start, and the last end."""
    size, bounds = len(text), np.zeros(alphabet + 2, np.uint32)
    count_into(text, 0, bounds[1:])
    np.cumsum(bounds, out=bounds)
    count = _list_lms(text, order)
    unsorted = order[size - count :].copy()
    order[:] = 0
    _move_to_buckets(text, unsorted, bounds[1:].copy(), order)
    del unsorted
    if count > 1:
        _induce(text, bounds, order, only_lms=True)
        _collect_flagged(order)
        stretches, rest = order[:count], order[count:]
        rest[:] = 0
        names = _name_stretches(text, stretches, rest)
        _collect_names(rest)
        shorter = order[size - count :]
        if names < count:
            sort_suffixes(shorter, names, stretches)
            _list_lms(text, rest)
            take(shorter, stretches, stretches)
        rest[:] = 0
        _move_to_buckets(text, stretches, bounds[1:].copy(), order)
    _induce(text, bounds, order, only_lms=False)
    return bounds[:-1]


def _induce(text: U32, bounds: U32, order: U32, only_lms: bool) -> None:
    """With `only_lms`, the LMS positions end up flagged, in the order of their stretches."""
    _induce_l(text, bounds[:-1].copy(), order, only_lms)
    _induce_s(text, bounds[1:].copy(), order, only_lms)


@routine
def _at(array: U32, index: Any) -> Any:
    return np.int64(array[np.uint64(index)])


@routine
def _type_before(text: U32, position: int, is_s: bool) -> Any:
    """Whether the suffix before this one is of type S."""
    return _at(text, position - 1) < _at(text, position) + is_s


@routine
def _look_ahead(text: U32, cursors: U32, order: U32, near: int, far: int) -> None:
    prefetch(text, (_at(order, far) & _POSITION) - 1)
    prefetch(cursors, _at(text, max((_at(order, near) & _POSITION) - 1, 0)))


@kernel
def _induce_l(text: U32, cursors: Out[U32], order: Out[U32], only_lms: bool) -> None:
    """Half of the entries place nothing, at random. Those use a spare cursor, and not a branch."""
    last, spare = len(text) - 1, len(cursors) - 1
    order[cursors[text[last]]] = last | _FLAG * (_at(text, max(last - 1, 0)) < _at(text, last))
    cursors[text[last]] += 1
    for i in range(len(order)):
        _look_ahead(text, cursors, order, min(i + _AHEAD, last), min(i + 2 * _AHEAD, last))
        entry = _at(order, i)
        places = (entry > 0) & (entry < _FLAG)
        position = choose(places, entry - 1, 0)
        word = _at(text, position)
        bucket = np.uint64(choose(places, word, spare))
        slot = _at(cursors, bucket)
        cursors[bucket] = slot + 1
        flag = _FLAG * (_at(text, max(position - 1, 0)) < word)
        order[np.uint64(choose(places, slot, i))] = position | flag
        order[i] = choose(only_lms & (entry < _FLAG), 0, entry ^ _FLAG)


@kernel
def _induce_s(text: U32, cursors: Out[U32], order: Out[U32], only_lms: bool) -> None:
    spare = len(cursors) - 1
    for i in range(len(order) - 1, -1, -1):
        _look_ahead(text, cursors, order, max(i - _AHEAD, 0), max(i - 2 * _AHEAD, 0))
        entry = _at(order, i)
        places = (entry > 0) & (entry < _FLAG)
        position = choose(places, entry - 1, 0)
        word = _at(text, position)
        bucket = np.uint64(choose(places, word, spare))
        slot = _at(cursors, bucket) - 1
        cursors[bucket] = slot
        flag = _FLAG * (_at(text, max(position - 1, 0)) > word)
        order[np.uint64(choose(places, slot, i))] = position | flag
        order[np.uint64(i)] = choose(only_lms, entry, entry & _POSITION)


@kernel
def _collect_flagged(order: Out[U32]) -> None:
    count = 0
    for i in range(len(order)):
        entry = _at(order, i)
        order[np.uint64(count)] = entry & _POSITION
        count += entry >= _FLAG


@kernel
def _name_stretches(text: U32, stretches: U32, names: Out[U32]) -> int:
    """Numbers the distinct ones from 1, in `names[position // 2]`. Returns how many there are."""
    following, is_s = 0, False
    for i in range(len(text) - 1, 0, -1):  # Their lengths come first. The last one's is 0.
        before = _type_before(text, i, is_s)
        is_lms, is_s = is_s > before, before
        names[np.uint64(i >> 1)] |= choose(is_lms, max(following - i + 1, 0), 0)
        following = choose(is_lms, i, following)
    count = previous = previous_length = 0
    for i in range(len(stretches)):
        upcoming = _at(stretches, min(i + _AHEAD, len(stretches) - 1))
        prefetch(names, upcoming >> 1)
        prefetch(text, upcoming)
        position = _at(stretches, i)
        length = _at(names, position >> 1)
        is_same = length == previous_length and length > 0
        if is_same:
            for j in range(length):
                is_same &= _at(text, position + j) == _at(text, previous + j)
        count += not is_same
        names[np.uint64(position >> 1)], previous, previous_length = count, position, length
    return count


@kernel
def _collect_names(names: Out[U32]) -> None:
    """Moves them to the end, counted from 0."""
    end = len(names) - 1
    for i in range(len(names) - 1, -1, -1):
        name = _at(names, i)
        names[np.uint64(end)] = name - 1
        end -= name > 0


@kernel
def _list_lms(text: U32, positions: Out[U32]) -> int:
    """Puts them at the end of `positions`, which needs a cell to spare. Returns their number."""
    end, is_s = len(positions) - 1, False
    for i in range(len(text) - 1, 0, -1):
        before = _type_before(text, i, is_s)
        positions[np.uint64(end)] = i
        end, is_s = end - (is_s > before), before
    return len(positions) - 1 - end


@kernel
def _move_to_buckets(text: U32, positions: Out[U32], ends: Out[U32], order: Out[U32]) -> None:
    """To their buckets' ends, in the same order. If sorted, they may lie in `order` itself."""
    for i in range(len(positions) - 1, -1, -1):
        prefetch(text, _at(positions, max(i - _AHEAD, 0)))
        position = _at(positions, i)
        word = np.uint64(_at(text, position))
        positions[np.uint64(i)] = 0
        ends[word] -= 1
        order[ends[word]] = position
