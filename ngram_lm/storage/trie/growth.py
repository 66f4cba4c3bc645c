"""Reads the levels of a trie off sorted windows. A node is a run of windows with one prefix.

What each order needs to know of each window is one bit. Bit sets stay in the cache, where arrays
of node numbers would not.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ngram_lm.runtime.arrays.indexing import upcoming
from ngram_lm.runtime.arrays.windows import Windows
from ngram_lm.runtime.kernels import U8, U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import (
    between,
    bit_count,
    load64,
    prefetch,
    trailing_zeros,
)
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.runtime.tasks.workspace import Workspace

_GROUP = 32  # Slots whose bits share a uint64 with the number of bits set before them.
_REACH = 56  # Bits that one load is sure to bring. It is more than the highest order.
_LOW_HALF = np.uint64(2**32 - 1)


@dataclass
class GrownLevel:
    starts: U32  # As in a `Level`.
    counts: U32  # How many windows begin with each n-gram.
    first_slots: U32  # The first of them.
    beginnings: U64  # The slots at which its nodes begin.

    def nodes_of(self, slots: U32, out: U32) -> None:
        """The n-gram that each slot's window begins with, if it is long enough to have one."""
        _nodes_of(self.beginnings, slots, out)


@routine
def _bits_from(bits: U8, position: Any) -> Any:
    return load64(bits, position >> 3) >> np.uint64(position & 7)


@routine
def _marks_before(marks: U64, slot: Any) -> Any:
    group = marks[np.uint64(slot >> 5)]
    return np.int64(group >> np.uint64(32)) + bit_count(group & np.uint64((1 << (slot & 31)) - 1))


@kernel
def _nodes_of(beginnings: U64, slots: U32, nodes: Out[U32]) -> None:
    for i in range(len(slots)):
        prefetch(beginnings, upcoming(slots, i) >> 5)
        nodes[i] = _marks_before(beginnings, np.int64(slots[i]) + 1) - 1


def window_lengths(windows: Windows, workspace: Workspace) -> U8:
    stops = np.pad(np.packbits(windows.tokens == windows.stop, bitorder="little"), (0, 16))
    stops[len(windows.tokens) >> 3] |= 1 << (len(windows.tokens) & 7)
    lengths = np.empty(len(windows.positions), np.uint8)

    def measure(span: slice) -> None:
        _measure(stops, windows.positions[span], windows.depth, lengths[span])

    workspace.run(measure, spans(len(lengths), 16 * workspace.block))
    return lengths


@kernel
def _measure(stops: U8, positions: U32, depth: int, lengths: Out[U8]) -> None:
    for i in range(len(positions)):
        lengths[i] = min(trailing_zeros(_bits_from(stops, positions[i] + 1)) + 1, depth)


def grow_levels(windows: Windows, lengths: U8, workspace: Workspace) -> Iterator[GrownLevel]:
    """The n-grams' words are left to the caller, and `windows.positions` is not read."""
    blocks = spans(len(lengths), _GROUP * -(-workspace.block // (_GROUP // 2)))
    beginnings, repeats = _mark(windows, lengths, 1)
    starts = np.array([0, beginnings[-1] >> np.uint64(32)], np.uint32)
    for order in range(1, windows.depth + 1):
        above = _mark(windows, lengths, order + 1)
        size = int(starts[-1])
        counts, first_slots = (np.empty(size, np.uint32) for _ in range(2))
        level = GrownLevel(starts, counts, first_slots, beginnings)
        starts = np.empty(size * (order < windows.depth) + 1, np.uint32)
        starts[-1] = above[0][-1] >> np.uint64(32)
        grow = partial(_grow, level, repeats, above[0], starts[:-1])
        workspace.run(grow, blocks, f"counting order {order}")
        yield level
        beginnings, repeats = above


def _mark(windows: Windows, lengths: U8, order: int) -> tuple[U64, U8]:
    """The slots that begin a node of this order, and those that repeat the one before."""
    chunks = len(lengths) // 64 + 2
    beginnings, repeats = np.empty(2 * chunks, np.uint64), np.empty(chunks, np.uint64)
    _mark_slots(lengths, windows.shared, order, beginnings, repeats)
    return beginnings, repeats.view(np.uint8)


@kernel
def _mark_slots(
    lengths: U8, shared: U8, order: int, beginnings: Out[U64], repeats: Out[U64]
) -> None:
    """Compares 64 slots at once, but for the last few."""
    marked = np.uint64(0)
    for chunk in range(len(repeats)):
        first, is_long, is_new = 64 * chunk, np.uint64(0), np.uint64(0)
        if first + 64 <= len(lengths):
            is_long = between(lengths, first, order, 255 - order)
            is_new = between(shared, first, 0, order - 1)
        else:
            for slot in range(first, len(lengths)):
                is_long |= np.uint64(lengths[slot] >= order) << np.uint64(slot - first)
                is_new |= np.uint64(shared[slot] < order) << np.uint64(slot - first)
        repeats[chunk] = is_long & ~is_new
        for half in range(2):
            bits = (is_long & is_new) >> np.uint64(_GROUP * half) & _LOW_HALF
            beginnings[2 * chunk + half] = marked << np.uint64(32) | bits
            marked += np.uint64(bit_count(bits))


def _grow(
    level: GrownLevel,
    repeats: U8,
    above: U64,
    children: U32,
    block: slice,
) -> None:
    groups = block.start // _GROUP, -(-block.stop // _GROUP)
    nodes = slice(*(int(level.beginnings[group]) >> 32 for group in groups))
    first_slots, counts = level.first_slots[nodes], level.counts[nodes]
    _read_nodes(level.beginnings, repeats, above, *groups, first_slots, counts, children[nodes])


@kernel
def _read_nodes(
    beginnings: U64,
    repeats: U8,
    above: U64,
    first_group: int,
    end_group: int,
    first_slots: Out[U32],
    counts: Out[U32],
    children: Out[U32],
) -> None:
    node = np.uint64(0)
    for group in range(first_group, end_group):
        bits = beginnings[group] & _LOW_HALF
        while bits:
            slot = _GROUP * group + trailing_zeros(bits)
            bits &= bits - np.uint64(1)
            end, run = slot + 1, _REACH
            while run == _REACH:
                run = min(trailing_zeros(~_bits_from(repeats, end)), _REACH)
                end += run
            first_slots[node], counts[node] = slot, end - slot
            if len(children):
                children[node] = _marks_before(above, slot)
            node += np.uint64(1)
