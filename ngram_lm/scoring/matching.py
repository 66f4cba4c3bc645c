"""Scores a run of tokens one order at a time.

The tokens whose match can still grow are kept in a list, and all of them are extended by one
word: first each finds its slot in the index, then each reads the node that the slot names. Every
step prefetches for the next, so the cache misses of a whole list overlap. A longer match overwrites
the shorter one's probability; a failed one adds its context's back-off weight.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Out, as_float, kernel, prefetch, routine
from ngram_lm.trie.index import home_slot, next_match
from ngram_lm.trie.packed import (
    BACKOFF,
    INNER_CELLS,
    LISTS_SUFFIXES,
    PROB,
    START,
    TOP_CELLS,
    find_follower,
)

NO_WORD = -1
TILE = 1024  # Tokens at a time. What is prefetched for them must stay in the cache.
LIST_CELLS = 8  # For each token of a tile: an entry in each of two lists.

# A waiting token has its position, and its context's first follower, their number and its weight.
# A found one has its position, its likely n-gram, and where it waited.
_ENTRY = np.uint64(4)
_1, _2, _3 = np.uint64(1), np.uint64(2), np.uint64(3)


@routine
def node_width(layout: I64, order: int) -> int:
    return TOP_CELLS if 2 * order == len(layout) else INNER_CELLS


@routine
def _wait(
    cells: U32, node: Any, slots: Any, word: Any, position: Any, waiting: U32, at: Any
) -> None:
    """Write a node down as the context of the word at a position."""
    first = cells[np.uint64(node + START)]
    size = cells[np.uint64(node + INNER_CELLS + START)] - first
    prefetch(cells, slots + 2 * first + home_slot(word, size))
    waiting[at], waiting[at + _1], waiting[at + _2] = position, first, size
    waiting[at + _3] = cells[np.uint64(node + BACKOFF)]


@routine
def _probe(
    cells: U32,
    layout: I64,
    order: int,
    tokens: U32,
    log10_probs: F64,
    waiting: U32,
    end: Any,
    found: U32,
) -> Any:
    """Move the waiting tokens to `found`, or back them off. Returns where `found` ends."""
    nodes, slots, width = layout[2 * order - 2], layout[2 * order - 1], node_width(layout, order)
    at = found_end = np.uint64(0)
    while at < end:
        position, first, size = waiting[at], np.int64(waiting[at + _1]), np.int64(waiting[at + _2])
        word = tokens[position]
        _, rank = next_match(cells, slots + 2 * first, size, word, home_slot(word, size))
        if rank < 0:
            log10_probs[position] += as_float(waiting[at + _3])
        else:
            prefetch(cells, nodes + width * (first + rank))
            prefetch(cells, nodes + width * (first + rank) + 2 * INNER_CELLS - 1)
            found[found_end], found[found_end + _1], found[found_end + _2] = (
                position,
                first + rank,
                at,
            )
            found_end += _ENTRY
        at += _ENTRY
    return found_end


@routine
def _confirm(
    cells: U32,
    layout: I64,
    order: int,
    tokens: U32,
    stop: int,
    floor: float,
    log10_probs: F64,
    orders: U32,
    found: U32,
    waiting: U32,
) -> Any:
    """Read the nodes that were found, and list them as contexts. Returns where `waiting` ends."""
    nodes, slots, width = layout[2 * order - 2], layout[2 * order - 1], node_width(layout, order)
    next_slots, has_gaps = layout[min(2 * order + 1, len(layout) - 1)], not layout[LISTS_SUFFIXES]
    at = end = np.uint64(0)
    while at < np.uint64(len(found)):
        position, node, waited = found[at], nodes + width * found[at + _1], found[at + _2]
        word, following = tokens[position], position + _1
        at += _ENTRY
        if cells[np.uint64(node)] != word:  # Another word has the same tag, which is rare.
            first, size = np.int64(waiting[waited + _1]), np.int64(waiting[waited + _2])
            node = find_follower(cells, nodes + width * first, width, slots + 2 * first, size, word)
            if not node:
                log10_probs[position] += as_float(waiting[waited + _3])
                continue
        log10_probs[position] = max(as_float(cells[np.uint64(node + PROB)]), floor)
        orders[position] = order
        if width == TOP_CELLS or word == stop or following == np.uint64(len(tokens)):
            continue
        # Unless suffixes are missing, a token that found nothing here finds nothing longer.
        if has_gaps or (at < np.uint64(len(found)) and found[at] == following):
            _wait(cells, node, next_slots, tokens[following], following, waiting, end)
            end += _ENTRY
        else:
            log10_probs[following] += as_float(cells[np.uint64(node + BACKOFF)])
    return end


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
    lists: U32,
) -> None:
    """No context reaches past the word `stop`, and none starts at `mute`.

    A listed probability counts as at least `floor`.
    """
    waiting, found = lists[: len(lists) // 2], lists[len(lists) // 2 :]
    unigrams, width, slots = layout[0], node_width(layout, 1), layout[min(3, len(layout) - 1)]
    # Tiles start early, to have their contexts. Going backwards, the tile before mends that part.
    for tile_end in range(len(tokens), 0, len(layout) - TILE):
        tile, end = tokens[:tile_end], np.uint64(0)
        positions = range(np.uint64(max(tile_end - TILE, 0)), np.uint64(tile_end))
        for position in positions:
            prefetch(cells, unigrams + width * tile[position])
        for position in positions:
            word, following = tile[position], position + _1
            node = unigrams + width * word
            log10_probs[position] = max(as_float(cells[np.uint64(node + PROB)]), floor)
            orders[position] = 1
            if width == INNER_CELLS and following < np.uint64(tile_end):
                _wait(cells, node, slots, tile[following], following, waiting, end)
                end += _ENTRY * np.uint64((word != stop) & (word != mute))
        for order in range(2, len(layout) // 2 + 1):
            hits = found[: _probe(cells, layout, order, tile, log10_probs, waiting, end, found)]
            end = _confirm(
                cells, layout, order, tile, stop, floor, log10_probs, orders, hits, waiting
            )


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
    lists: Out[U32],
) -> None:
    match(cells, layout, tokens, stop, mute, floor, log10_probs, orders, lists)
