"""Sorts windows of a token array, as a suffix array does but only to a given depth.

A window starts at a given position and ends before the next `stop` token. Equal prefixes end up
side by side, so the sorted windows are the paths of a trie. A counting sort puts them in buckets
by their first tokens. Then each round packs a group number, as many further tokens as fit and an
index into one uint64, for numpy's SIMD sort. Only windows that still tie go on to the next round.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from ngram_lm.runtime.arrays.buckets import Buckets, BucketSort
from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.arrays.indexing import take, upcoming
from ngram_lm.runtime.arrays.packing import BITS_A_LOAD, PackedTokens, TokenField, pack_tokens
from ngram_lm.runtime.kernels import U8, U32, U64, Out, kernel
from ngram_lm.runtime.kernels.instructions import choose
from ngram_lm.runtime.tasks.columns import Ramp
from ngram_lm.runtime.tasks.workspace import Workspace

_ONE = np.uint64(1)
_TEXT_BITS = 39  # A key that leaves no more than this to the tokens still sorts 8,192 windows.


@dataclass(frozen=True)
class Windows:
    tokens: U32
    stop: int
    depth: int
    positions: U32  # Where each window starts, in sorted order. An index here is a "slot".
    shared: U8  # Tokens in common with the window before; it may overshoot if the two are equal.


def sort_windows(
    tokens: U32, starts: U32 | Ramp, depth: int, alphabet: int, stop: int, workspace: Workspace
) -> Windows:
    """Every token of a window must be below `alphabet`."""
    packed = pack_tokens(tokens, alphabet, stop, workspace)
    positions, shared = np.empty(len(starts), np.uint32), np.empty(len(starts), np.uint8)
    sorter = BucketSort(tokens, packed, depth, positions, shared, workspace)
    tasks = [
        Buckets(bounds[first : last + 1], done)
        for bounds, done in sorter.sort(starts, alphabet)
        for first, last in pairwise(_cuts(bounds, workspace.block))
    ]
    windows = Windows(tokens, stop, depth, positions, shared)
    workspace.run(partial(_sort_buckets, windows, packed), tasks, "sorting")
    return windows


def _cuts(bounds: U32, block: int) -> list[int]:
    """Cuts buckets into tasks of about a block of windows."""
    marks = np.arange(bounds[0], bounds[-1], block, dtype=np.uint32)
    return sorted({*np.searchsorted(bounds, marks).tolist(), len(bounds) - 1})


def _sort_buckets(windows: Windows, packed: PackedTokens, buckets: Buckets) -> None:
    bounds, done = buckets
    ties = [(np.arange(bounds[0], bounds[-1], dtype=np.uint32), owners(bounds), done)]
    while ties:
        slots, groups, done = ties.pop()
        if len(slots) < 2:
            continue
        index_bits, last_group = (len(slots) - 1).bit_length(), int(groups[-1])
        text_bits = min(64 - index_bits - last_group.bit_length(), BITS_A_LOAD)
        width = min(text_bits // packed.bits, windows.depth - done)
        # Fewer groups leave room for more tokens, which saves a round. A single group always fits.
        if last_group and width < min(max(_TEXT_BITS // packed.bits, 1), windows.depth - done):
            cut = np.searchsorted(groups, np.uint32(last_group // 2 + 1))
            ties.append((slots[:cut], groups[:cut], done))
            ties.append((slots[cut:], groups[cut:] - groups[cut], done))
            continue
        field = packed.field(done, width)
        positions, keys = take(windows.positions, slots), np.empty(len(slots), np.uint64)
        _make_keys(positions, groups, field, index_bits, keys)
        keys.sort()
        _reorder(keys, positions, field, index_bits, done, slots, windows.positions, windows.shared)
        if done + width < windows.depth:
            tied = _keep_ties(keys, packed.bits, index_bits, slots, groups)
            ties.append((slots[:tied], groups[:tied], done + width))


@kernel
def _make_keys(
    positions: U32, groups: U32, field: TokenField, index_bits: int, keys: Out[U64]
) -> None:
    """The first loop waits for memory, so it does little else. The second runs in vectors."""
    for i in range(len(keys)):
        field.prefetch(upcoming(positions, i))
        keys[i] = field.read(positions[i])
    for i in range(len(keys)):
        key = np.uint64(groups[i]) << np.uint64(field.width * field.bits) | field.cut(keys[i])
        keys[i] = key << np.uint64(index_bits) | np.uint64(i)


@kernel
def _reorder(
    keys: U64,
    unsorted: U32,
    field: TokenField,
    index_bits: int,
    done: int,
    slots: U32,
    positions: Out[U32],
    shared: Out[U8],
) -> None:
    """Apply the sorted keys. The first window of a group keeps the `shared` that it had."""
    index_mask, previous = (_ONE << np.uint64(index_bits)) - _ONE, keys[0]
    for i in range(len(keys)):
        positions[slots[i]] = unsorted[keys[i] & index_mask]
    for i in range(np.uint64(1), np.uint64(len(keys))):
        key, slot = keys[i], slots[i]
        in_common = field.in_common((key ^ previous) >> np.uint64(index_bits))
        shared[slot] = choose(in_common < 0, shared[slot], min(done + in_common, 255))
        previous = key


@kernel
def _keep_ties(keys: U64, bits: int, index_bits: int, slots: Out[U32], groups: Out[U32]) -> int:
    """Compact `slots` and `groups` to the windows that tie and go on. Returns their number."""
    last_token, shift = (_ONE << np.uint64(bits)) - _ONE, np.uint64(index_bits)
    tied, group, ties_before = np.uint64(0), -1, False
    for i in range(len(keys) - 1):
        text = keys[i] >> shift
        ties_after = (text == keys[i + 1] >> shift) & (text & last_token != 0)
        group += ties_after > ties_before
        slots[tied], groups[tied] = slots[i], group
        tied += np.uint64(ties_before | ties_after)
        ties_before = ties_after
    slots[tied], groups[tied] = slots[len(keys) - 1], group
    return int(tied + np.uint64(ties_before))
