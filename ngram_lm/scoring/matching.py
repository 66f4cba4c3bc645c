"""Scores a run of tokens one order at a time.

The tokens whose match can still grow are kept in a list, and all of them are extended by one
word. Those look-ups do not depend on each other, so prefetching hides the cache misses. A longer
match overwrites the shorter one's probability; a failed one adds its context's back-off weight.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Out, as_float, kernel, prefetch, routine
from ngram_lm.trie.packed import (
    BACKOFF,
    INNER_CELLS,
    PROB,
    START,
    TOP_CELLS,
    find_follower,
    home_slot,
    rank_in,
)

NO_WORD = -1
PENDING_CELLS = 4  # A token's position; its context's first follower, their number, its weight.

_LEAD = 12


@routine
def node_width(layout: I64, order: int) -> int:
    return TOP_CELLS if 2 * order == len(layout) else INNER_CELLS


@routine
def _wait(cells: U32, node: Any, position: Any, pending: U32, count: int) -> int:
    """Write a node down as the next token's context. Returns 1 if it can change that score."""
    node, entry = np.uint64(node), np.uint64(PENDING_CELLS * count)
    first, backoff = cells[node + np.uint64(START)], cells[node + np.uint64(BACKOFF)]
    size = cells[node + np.uint64(INNER_CELLS + START)] - first
    pending[entry], pending[entry + np.uint64(1)] = position + 1, first
    pending[entry + np.uint64(2)], pending[entry + np.uint64(3)] = size, backoff
    return int((size | backoff) != 0)


@routine
def _waiting(tokens: U32, pending: U32, index: int) -> tuple[Any, int, int]:
    entry = np.uint64(PENDING_CELLS * index)
    first, size = np.int64(pending[entry + np.uint64(1)]), np.int64(pending[entry + np.uint64(2)])
    return tokens[pending[entry]], int(first), int(size)


@routine
def match(
    cells: U32,
    layout: I64,
    tokens: U32,
    stop: int,
    mute: int,
    floor: float,
    log10_probs: F64,
    orders: U32,
    pending: U32,
) -> None:
    """No context reaches past the word `stop`, and none starts at `mute`.

    A listed probability counts as at least `floor`.
    """
    count, last, width = 0, len(tokens) - 1, node_width(layout, 1)
    for i in range(len(tokens)):
        prefetch(cells, layout[0] + width * tokens[min(i + _LEAD, last)])
        node = layout[0] + width * tokens[i]
        log10_probs[i], orders[i] = max(as_float(cells[np.uint64(node + PROB)]), floor), 1
        if width == INNER_CELLS:
            goes_on = (tokens[i] != stop) & (tokens[i] != mute) & (i < last)
            count += _wait(cells, node, i, pending, count) & goes_on

    for order in range(2, len(layout) // 2 + 1):
        nodes, slots, width = (
            layout[2 * order - 2],
            layout[2 * order - 1],
            node_width(layout, order),
        )
        waiting, count = count, 0
        for i in range(-2 * _LEAD, waiting):
            if i + 2 * _LEAD < waiting:  # First fetch the slot,
                word, first, size = _waiting(tokens, pending, i + 2 * _LEAD)
                prefetch(cells, slots + 2 * first + home_slot(word, size))
            if 0 <= i + _LEAD < waiting:  # then the node that it or its neighbour suggests,
                word, first, size = _waiting(tokens, pending, i + _LEAD)
                slot = np.uint64(slots + 2 * first + home_slot(word, size))
                rank = rank_in(cells[slot], word, size)
                other = rank_in(cells[slot + np.uint64(1)], word, size)
                rank = rank if rank < np.uint64(size) else other
                node = nodes + width * (first + np.int64(rank)) if rank < np.uint64(size) else nodes
                prefetch(cells, node)
                prefetch(cells, node + 2 * width - 1)
            if i < 0:
                continue
            word, first, size = _waiting(tokens, pending, i)  # and then search in the cache.
            position = pending[np.uint64(PENDING_CELLS * i)]
            node = find_follower(cells, nodes + width * first, width, slots + 2 * first, size, word)
            if not node:
                log10_probs[position] += as_float(pending[np.uint64(PENDING_CELLS * i + 3)])
                continue
            log10_probs[position] = max(as_float(cells[np.uint64(node + PROB)]), floor)
            orders[position] = order
            if width == INNER_CELLS:
                goes_on = (word != stop) & (position < last)
                count += _wait(cells, node, position, pending, count) & goes_on


@kernel
def match_tokens(
    cells: U32,
    layout: I64,
    tokens: U32,
    stop: int,
    mute: int,
    floor: float,
    log10_probs: Out[F64],
    orders: Out[U32],
    pending: Out[U32],
) -> None:
    match(cells, layout, tokens, stop, mute, floor, log10_probs, orders, pending)
