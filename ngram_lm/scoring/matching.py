"""Scores a run of tokens one order at a time.

The tokens whose match can still grow are kept in a list, and all of them are extended by one
word: first each reads its line of the index, then the node that the line names. Every step
prefetches for the next, so the cache misses of a whole list overlap. Whether an n-gram is listed
cannot be predicted, so an entry is always written, and then counted or not.

A node adds its back-off weight to the next token at once; a longer match there overwrites the sum.
Lists run backwards through the text, so that the next token already has its own probability.
"""

import math
from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Out, as_float, kernel, prefetch, routine
from ngram_lm.text.lexicon import EOS
from ngram_lm.trie.index import LINE, guess, hashed, search
from ngram_lm.trie.packed import (
    BACKOFF,
    HAS_GAPS,
    ORDER,
    PROB,
    TOP_CELLS,
    followers_of,
    prefetch_node,
    section,
)

NO_WORD = -1
TILE = 512  # Tokens at a time. What is prefetched for them must stay in the cache.
LIST_CELLS = 5  # For each token of a tile.

# An entry: a token's position; its context's first follower and their number; and its line and tag,
# until the n-gram that they suggest takes the line's place.
_FIRST, _SIZE, _LINE, _TAG, _ENTRY = map(np.uint64, range(1, LIST_CELLS + 1))
_NGRAM = _LINE
_ONE = np.uint64(1)


@routine
def _probe(cells: U32, layout: I64, order: int, entries: U32, end: Any) -> Any:
    """Keep the entries that the index may have. Returns where they end."""
    nodes, slots, width = section(layout, order)
    at = kept = np.uint64(0)
    while at < end:
        position, first, size = entries[at], entries[at + _FIRST], entries[at + _SIZE]
        line, tag = entries[at + _LINE], entries[at + _TAG]
        is_likely, rank = guess(cells, slots + LINE * line, tag, size)
        prefetch_node(cells, nodes + width * np.int64(first + rank) * is_likely)
        entries[kept], entries[kept + _FIRST], entries[kept + _SIZE] = position, first, size
        entries[kept + _NGRAM] = first + rank
        kept += _ENTRY * np.uint64(is_likely)
        at += _ENTRY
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
    entries: U32,
    end: Any,
) -> Any:
    """Read the entries' nodes, and list them as the next tokens' contexts."""
    (nodes, _, width), next_slots = section(layout, order), section(layout, order + 1)[1]
    has_gaps, last = (
        layout[HAS_GAPS] != 0,
        np.uint64(len(tokens) - 1) * np.uint64(width != TOP_CELLS),
    )
    at = kept = later = np.uint64(0)
    while at < end:
        position, node = np.uint64(entries[at]), nodes + width * entries[at + _NGRAM]
        word, first, size = tokens[position], entries[at + _FIRST], entries[at + _SIZE]
        at += _ENTRY
        if cells[np.uint64(node)] != word:
            rank = search(cells, nodes + width * first, width, size, word)
            if rank < 0:
                continue
            node = nodes + width * (first + rank)
        log10_probs[position] = max(as_float(cells[np.uint64(node + PROB)]), floor)
        orders[position] = order
        if position < last:
            following = position + _ONE
            log10_probs[following] += as_float(cells[np.uint64(node + BACKOFF)])
            # Unless suffixes are missing, a token that found nothing here finds nothing longer.
            may_grow = (word != stop) & ((later == following) | has_gaps)
            kept = _enlist(cells, node, next_slots, tokens, following, may_grow, entries, kept)
        later = position
    return kept


@routine
def _enlist(
    cells: U32,
    context: Any,
    slots: int,
    tokens: U32,
    position: Any,
    may_grow: bool,
    entries: U32,
    at: Any,
) -> Any:
    first, size = followers_of(cells, context)
    line, tag = hashed(first, size, tokens[position])
    may_grow &= size != 0
    prefetch(cells, slots + LINE * np.int64(line) * may_grow)
    entries[at], entries[at + _FIRST], entries[at + _SIZE] = position, first, size
    entries[at + _LINE], entries[at + _TAG] = line, tag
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
    entries: U32,
) -> Any:
    """The same for the unigrams, which need no search."""
    (nodes, _, width), next_slots = section(layout, 1), section(layout, 2)[1]
    last, kept = np.uint64(len(tokens) - 1) * np.uint64(width != TOP_CELLS), np.uint64(0)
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
            kept = _enlist(cells, node, next_slots, tokens, following, word != stop, entries, kept)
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
    entries: U32,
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
            end = _probe(cells, layout, order, entries, end)
            end = _confirm(cells, layout, order, tile, stop, floor, probs, matched, entries, end)


@kernel
def match_sentences(
    cells: U32,
    layout: I64,
    tokens: U32,
    mute: int,
    log10_probs: Out[F64],
    orders: Out[U32],
    entries: Out[U32],
) -> None:
    match(cells, layout, tokens, EOS, mute, -math.inf, log10_probs, orders, entries)
