"""Scores a run of tokens one order at a time.

The tokens whose match can still grow are kept in a list, and all of them are extended by one
word: first each finds its slot in the index, then each reads the node that the slot names. Every
step prefetches for the next, so the cache misses of a whole list overlap. A context always adds
its back-off weight; a longer match then overwrites the sum.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Out, as_float, kernel, prefetch, routine
from ngram_lm.trie.index import home_slot, next_match
from ngram_lm.trie.packed import (
    BACKOFF,
    INNER_CELLS,
    PROB,
    START,
    TOP_CELLS,
    find_follower,
)

NO_WORD = -1
TILE = 1024  # Tokens at a time. What is prefetched for them must stay in the cache.
LIST_CELLS = 8  # For each token of a tile: an entry in each of two lists.

_ENTRY = np.uint64(4)
_1, _2, _3 = np.uint64(1), np.uint64(2), np.uint64(3)


@routine
def node_width(layout: I64, order: int) -> int:
    return TOP_CELLS if 2 * order == len(layout) else INNER_CELLS


@routine
def _put(entries: U32, at: Any, position: Any, first: Any, size: Any, value: Any) -> None:
    """A token's position, its context's first follower and their number, and one more value."""
    entries[at], entries[at + _1], entries[at + _2], entries[at + _3] = position, first, size, value


@routine
def _get(entries: U32, at: Any) -> tuple[Any, Any, Any, Any]:
    return entries[at], np.int64(entries[at + _1]), np.int64(entries[at + _2]), entries[at + _3]


@routine
def _wait(
    cells: U32, node: Any, slots: int, tokens: U32, position: Any, waiting: U32, end: Any
) -> Any:
    """List a node as the next token's context. Returns whether it can change that score."""
    first, backoff = cells[np.uint64(node + START)], cells[np.uint64(node + BACKOFF)]
    size = cells[np.uint64(node + INNER_CELLS + START)] - first
    following = min(position + 1, len(tokens) - 1)
    prefetch(cells, slots + 2 * first + home_slot(tokens[np.uint64(following)], size))
    _put(waiting, end, following, first, size, backoff)
    return ((size | backoff) != 0) & (following > position)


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
    """Move the waiting tokens to `found`, each with its likely node, or drop them."""
    nodes, slots, width = layout[2 * order - 2], layout[2 * order - 1], node_width(layout, order)
    found_end = np.uint64(0)
    for at in range(0, np.int64(end), 4):
        position, first, size, backoff = _get(waiting, np.uint64(at))
        log10_probs[position] += as_float(backoff)
        word = tokens[position]
        _, rank = next_match(cells, slots + 2 * first, size, word, home_slot(word, size))
        if rank >= 0:
            prefetch(cells, nodes + width * (first + rank))
            prefetch(cells, nodes + width * (first + rank + 2) - 1)
            _put(found, found_end, position, first, size, first + rank)
            found_end += _ENTRY
    return found_end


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
    top = len(layout) // 2
    waiting, found = lists[: len(lists) // 2], lists[len(lists) // 2 :]
    width, next_slots = node_width(layout, 1), layout[min(3, len(layout) - 1)]
    # Tiles start early, to have their contexts. Going backwards, the tile before mends that part.
    for tile_end in range(len(tokens), 0, len(layout) - TILE):
        tile, first_position, end = tokens[:tile_end], max(tile_end - TILE, 0), np.uint64(0)
        for position in range(first_position, tile_end):
            prefetch(cells, layout[0] + width * tile[np.uint64(position)])
        for position in range(first_position, tile_end):
            word = tile[np.uint64(position)]
            node = layout[0] + width * word
            log10_probs[np.uint64(position)] = max(as_float(cells[np.uint64(node + PROB)]), floor)
            orders[np.uint64(position)] = 1
            if top > 1:
                matters = _wait(cells, node, next_slots, tile, position, waiting, end)
                end += _ENTRY * np.uint64(matters & (word != stop) & (word != mute))
        for order in range(2, top + 1):
            found_end = _probe(cells, layout, order, tile, log10_probs, waiting, end, found)
            end = _confirm(
                cells,
                layout,
                order,
                tile,
                stop,
                floor,
                log10_probs,
                orders,
                found[:found_end],
                waiting,
            )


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
    """Read the nodes that were found, and list them as contexts for the next order."""
    nodes, slots, width = layout[2 * order - 2], layout[2 * order - 1], node_width(layout, order)
    next_slots, end = layout[min(2 * order + 1, len(layout) - 1)], np.uint64(0)
    for at in range(0, len(found), 4):
        position, first, size, ngram = _get(found, np.uint64(at))
        word, node = tokens[position], nodes + width * ngram
        if cells[np.uint64(node)] != word:  # Another word has the same tag, which is rare.
            node = find_follower(cells, nodes + width * first, width, slots + 2 * first, size, word)
            if not node:
                continue
        log10_probs[position] = max(as_float(cells[np.uint64(node + PROB)]), floor)
        orders[position] = order
        if width == INNER_CELLS:
            matters = _wait(cells, node, next_slots, tokens, np.int64(position), waiting, end)
            end += _ENTRY * np.uint64(matters & (word != stop))
    return end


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
