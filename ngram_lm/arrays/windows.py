"""Sorts windows of a token array, as a suffix array does but only to a given depth.

A window starts at a given position and ends before the next `stop` token. Equal prefixes end up
side by side, so the sorted windows are the paths of a trie. Each round packs a group number, as
many further tokens as fit and an index into one uint64, for numpy's SIMD sort. Only windows that
still tie go on to the next round.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from ngram_lm.arrays.groups import owners
from ngram_lm.arrays.indexing import count_into, take
from ngram_lm.kernels import AHEAD, U8, U32, U64, Out, kernel
from ngram_lm.kernels.instructions import bit_length, prefetch
from ngram_lm.tasks.columns import Ramp, spans
from ngram_lm.tasks.workspace import Workspace

_ONE = np.uint64(1)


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
    positions, bounds = _bucket(tokens, starts, alphabet, workspace)
    shared = np.ones(len(positions), np.uint8)
    shared[bounds[:-1]] = 0
    marks = np.searchsorted(bounds, np.arange(0, len(positions), workspace.block, dtype=np.uint32))
    cuts = list(pairwise(sorted({*marks.tolist(), len(bounds) - 1})))
    windows = Windows(tokens, stop, depth, positions, shared)
    buckets = [bounds[first : last + 1] for first, last in cuts]
    workspace.run(partial(_refine, windows, alphabet.bit_length()), buckets, "sorting")
    return windows


def _bucket(
    tokens: U32, starts: U32 | Ramp, alphabet: int, workspace: Workspace
) -> tuple[U32, U32]:
    """A counting sort by first token: the positions, and the bounds of the filled buckets."""
    blocks = spans(len(starts), 4 * workspace.block)
    shares = range(min(workspace.threads, 8, len(blocks)))
    counts = np.zeros((len(shares), alphabet), np.uint32)
    bucketed = np.empty(len(starts), np.uint32)

    def starts_in(share: int) -> Iterator[U32]:
        first, last = (len(blocks) * i // len(shares) for i in (share, share + 1))
        return (starts[block] for block in blocks[first:last])

    def count(share: int) -> None:
        for positions in starts_in(share):
            count_into(take(tokens, positions), 0, counts[share])

    def deal(share: int) -> None:
        for positions in starts_in(share):
            _deal(tokens, positions, counts[share], bucketed)

    workspace.run(count, shares)
    bounds = np.empty(min(alphabet, len(starts)) + 2, np.uint32)
    filled = _lay_out(counts.ravel(), alphabet, bounds)
    workspace.run(deal, shares)
    return bucketed, bounds[: filled + 1]


@kernel
def _lay_out(counts: Out[U32], alphabet: int, bounds: Out[U32]) -> int:
    """Turn each share's counts into its cursors. Returns how many buckets are filled."""
    filled = total = bounds[0] = 0
    for token in range(alphabet):
        start = total
        for i in range(token, len(counts), alphabet):
            counts[i], total = total, total + counts[i]
        bounds[filled + 1] = total
        filled += total > start
    return filled


@kernel
def _deal(tokens: U32, positions: U32, cursors: Out[U32], bucketed: Out[U32]) -> None:
    for i in range(len(positions)):
        prefetch(bucketed, cursors[tokens[positions[min(i + AHEAD, len(positions) - 1)]]])
        token = tokens[positions[i]]
        bucketed[cursors[token]] = positions[i]
        cursors[token] += 1


def _refine(windows: Windows, token_bits: int, buckets: U32) -> None:
    """Finish sorting some buckets."""
    ties = [(np.arange(buckets[0], buckets[-1], dtype=np.uint32), owners(buckets), 1)]
    while ties:
        slots, groups, done = ties.pop()
        if len(slots) < 2 or done >= windows.depth:
            continue
        index_bits, last_group = (len(slots) - 1).bit_length(), int(groups[-1])
        width = min((64 - index_bits - last_group.bit_length()) // token_bits, windows.depth - done)
        if width < 1:  # Too many groups for one key. A single group always fits.
            cut = np.searchsorted(groups, np.uint32(last_group // 2 + 1))
            ties += [
                (slots[:cut], groups[:cut], done),
                (slots[cut:], groups[cut:] - groups[cut], done),
            ]
            continue
        layout = np.array([done, width, token_bits, index_bits, windows.stop], np.uint64)
        positions, keys = take(windows.positions, slots), np.empty(len(slots), np.uint64)
        _pack_keys(windows.tokens, positions, groups, layout, keys)
        keys.sort()
        tied = _settle(keys, positions, layout, slots, groups, windows.positions, windows.shared)
        ties.append((slots[:tied], groups[:tied], done + width))


@kernel
def _pack_keys(tokens: U32, positions: U32, groups: U32, layout: U64, keys: Out[U64]) -> None:
    """Tokens are stored plus one, and as 0 after the window's end, so short windows sort first."""
    done, width, token_bits, index_bits = layout[0], layout[1], layout[2], layout[3]
    stop = layout[4]
    for i in range(len(keys)):
        prefetch(tokens, positions[min(i + 2 * AHEAD, len(keys) - 1)] + done)
        key, alive = np.uint64(groups[i]), _ONE
        for offset in range(width):
            position = positions[i] + done + np.uint64(offset)
            token = np.uint64(tokens[position]) if position < np.uint64(len(tokens)) else stop
            alive &= np.uint64(token != stop)
            key = key << token_bits | (token + _ONE) * alive
        keys[i] = key << index_bits | np.uint64(i)


@kernel
def _settle(
    keys: U64,
    unsorted: U32,
    layout: U64,
    slots: Out[U32],
    groups: Out[U32],
    positions: Out[U32],
    shared: Out[U8],
) -> int:
    """Apply the sorted keys, and compact `slots` and `groups` to the windows that still tie."""
    done, width, token_bits, index_bits = layout[0], layout[1], layout[2], layout[3]
    text_bits = np.int64(width * token_bits)
    reciprocal = 2**16 // np.int64(token_bits) + 1  # Divides small numbers by multiplying.
    tied, group, ties_before = np.uint64(0), -1, False
    previous = ~keys[0]
    for i in range(len(keys)):
        key, slot = keys[i], slots[i]
        positions[slot] = unsorted[key & ((_ONE << index_bits) - _ONE)]
        equal_bits = text_bits - bit_length((key ^ previous) >> index_bits)
        in_common = min(np.int64(done) + (equal_bits * reciprocal >> 16), 255)
        shared[slot] = in_common if (equal_bits >= 0) & (i > 0) else np.int64(shared[slot])
        goes_on = (key >> index_bits) & ((_ONE << token_bits) - _ONE) != 0
        following = keys[min(i + 1, len(keys) - 1)]
        ties_after = goes_on & ((key ^ following) >> index_bits == 0) & (i + 1 < len(keys))
        group += ties_after & (not ties_before)
        slots[tied], groups[tied] = slot, group
        tied += np.uint64(ties_before | ties_after)
        previous, ties_before = key, ties_after
    return int(tied)
