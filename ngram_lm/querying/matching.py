"""Scores a run of tokens one order at a time.

The tokens whose match can still grow are kept in a list, and all of them are extended by one
word: first each reads a cache line of the index or of followers, then the node that it names. Every
step prefetches for the next, so the cache misses of a whole list overlap. Whether an n-gram is
listed cannot be predicted, so an entry is always written, and then counted or not.

A node adds its back-off weight to the next token at once; a longer match there overwrites the sum.
Lists run backwards through the text, so that the next token already has its own probability.
"""

import math
from typing import Any

import numpy as np

from ngram_lm.kernels import F64, I64, U32, Out, kernel, routine
from ngram_lm.kernels.instructions import as_float, choose, prefetch
from ngram_lm.storage.fast.nodes import (
    BACKOFF,
    HAS_GAPS,
    ORDER,
    PROB,
    Section,
    aim,
    look,
    prefetch_node,
    section,
    settle,
)
from ngram_lm.text.lexicon import EOS

NO_WORD = -1
TILE = 512  # Tokens at a time. What is prefetched for them must stay in the cache.
LIST_CELLS = 5 * TILE  # The int64s of a list.

# An entry: a token's position; its context's first follower and their number; and where to look
# and for what, until the node that was suggested takes the place of those.
_FOLLOWERS, _SIZE, _START, _SOUGHT, _ENTRY = map(np.uint64, range(1, 6))
_NODE = _START
_ONE = np.uint64(1)


@routine
def _enlist(
    cells: U32,
    above: Section,
    context: Any,
    tokens: U32,
    position: Any,
    may_grow: bool,
    entries: I64,
    at: Any,
) -> Any:
    """Like the steps below, returns where the list ends."""
    followers, size, start, sought = aim(cells, above, context, tokens[position])
    may_grow &= size != 0
    prefetch(cells, choose(may_grow, start, 0))
    entries[at], entries[at + _FOLLOWERS], entries[at + _SIZE] = position, followers, size
    entries[at + _START], entries[at + _SOUGHT] = start, sought
    return at + _ENTRY * np.uint64(may_grow)


@routine
def _begin(
    cells: U32,
    layout: I64,
    tokens: U32,
    stop: int,
    mute: int,
    floor: float,
    log10_probs: F64,
    orders: U32,
    entries: I64,
) -> Any:
    """Read the unigrams, and list them as the next tokens' contexts."""
    (nodes, _, width), above = section(layout, 1), section(layout, 2)
    last, kept = np.uint64(len(tokens) - 1 if layout[ORDER] > 1 else 0), np.uint64(0)
    for word in tokens:
        prefetch_node(cells, nodes + width * word)
    position = np.uint64(len(tokens))
    while position:
        following, position = position, position - _ONE
        word = tokens[position]
        node = nodes + width * word
        log10_probs[position] = max(as_float(cells[np.uint64(node + PROB)]), floor)
        orders[position] = 1
        if position < last and word != mute:
            log10_probs[following] += as_float(cells[np.uint64(node + BACKOFF)])
            kept = _enlist(cells, above, node, tokens, following, word != stop, entries, kept)
    return kept


@routine
def _probe(cells: U32, width: int, entries: I64, end: Any) -> Any:
    """Keep the entries that have a likely node."""
    at = kept = np.uint64(0)
    while at < end:
        position, followers, size = entries[at], entries[at + _FOLLOWERS], entries[at + _SIZE]
        node = look(cells, width, followers, size, entries[at + _START], entries[at + _SOUGHT])
        prefetch_node(cells, node)
        entries[kept], entries[kept + _FOLLOWERS] = position, followers
        entries[kept + _SIZE], entries[kept + _NODE] = size, node
        at, kept = at + _ENTRY, kept + _ENTRY * np.uint64(node != 0)
    return kept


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
    entries: I64,
    end: Any,
) -> Any:
    """Read the entries' nodes, and list them as the next tokens' contexts."""
    width, above, has_gaps = (
        section(layout, order)[2],
        section(layout, order + 1),
        layout[HAS_GAPS] != 0,
    )
    last = np.uint64(len(tokens) - 1 if order < layout[ORDER] else 0)
    at = kept = later = np.uint64(0)
    while at < end:
        position, followers, size = (
            np.uint64(entries[at]),
            entries[at + _FOLLOWERS],
            entries[at + _SIZE],
        )
        word, following = tokens[position], position + _ONE
        node = settle(cells, width, followers, size, entries[at + _NODE], word)
        at += _ENTRY
        if not node:
            continue
        log10_probs[position] = max(as_float(cells[np.uint64(node + PROB)]), floor)
        orders[position] = order
        if position < last:
            log10_probs[following] += as_float(cells[np.uint64(node + BACKOFF)])
            # Unless suffixes are missing, a token that found nothing here finds nothing longer.
            may_grow = (word != stop) & ((later == following) | has_gaps)
            kept = _enlist(cells, above, node, tokens, following, may_grow, entries, kept)
        later = position
    return kept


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
    entries: I64,
) -> None:
    """No n-gram reaches past the word `stop`, and none starts at `mute`.

    The token after `stop` gets no useful score. A listed probability counts as at least `floor`.
    """
    # Tiles start early, to have their contexts. Going backwards, the tile before mends that part.
    for tile_end in range(len(tokens), 0, layout[ORDER] - TILE):
        start = max(tile_end - TILE, 0)
        tile, probs, matched = tokens[start:tile_end], log10_probs[start:], orders[start:]
        end = _begin(cells, layout, tile, stop, mute, floor, probs, matched, entries)
        for order in range(2, layout[ORDER] + 1):
            end = _probe(cells, section(layout, order)[2], entries, end)
            end = _confirm(cells, layout, order, tile, stop, floor, probs, matched, entries, end)


@kernel
def match_sentences(
    cells: U32,
    layout: I64,
    tokens: U32,
    mute: int,
    log10_probs: Out[F64],
    orders: Out[U32],
    entries: Out[I64],
) -> None:
    match(cells, layout, tokens, EOS, mute, -math.inf, log10_probs, orders, entries)
