"""The back-off rule for one more word after each of some states.

A state is a row of `order - 1` nodes: that of the last word, of the last two words, and so on. A
context that is not listed, or that can change no later score, is 0. So states with the same future
are equal, and the empty context is all zeros.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import (
    F64,
    I64,
    U32,
    Out,
    brief_kernel,
    callee,
    routine,
)
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.scoring.backoff.matching import Matches
from ngram_lm.scoring.backoff.searches import ENTRY, ENTRY_CELLS, append, narrow_all, read_entry
from ngram_lm.scoring.compiled import Scores
from ngram_lm.storage.lookups import Lookups

_TILE = 128  # States at a time.
_LIST_CELLS = ENTRY_CELLS * _TILE


@routine
def _advance_tile(
    lookups: Lookups, floor: float, states: I64, tile: Matches, after: I64, searches: I64
) -> None:
    words, log10_probs, orders = tile
    width = lookups.order - 1
    for word in words:
        lookups.unigram(word)
    for i in range(len(words)):
        node = lookups.unigram(words[i])
        log10_probs[i], orders[i] = max(lookups.unigram_log10_prob(node), floor), 1
        if width:
            after[np.uint64(i * width)] = node
    for order in range(2, lookups.order + 1):
        below, level, end = lookups.of_order(order - 1), lookups.of_order(order), np.uint64(0)
        for i in range(len(words)):
            cell = np.uint64(i * width + order - 2)
            node, suffix = states[cell], after[cell]
            if order <= width:
                after[cell + np.uint64(1)] = 0
            if node:
                log10_backoff, context = below.as_context(node)
                log10_probs[i] += max(log10_backoff, floor)
                search = level.locate(context, suffix, words[i], (suffix != 0) | lookups.has_gaps)
                end = append(searches, end, i, search)
        end, at = narrow_all(level, searches, end), np.uint64(0)
        while at < end:
            own, query = read_entry(searches, at)
            node, log10_prob = level.find(query, words[own], log10_probs[own])
            at += ENTRY
            if node:
                log10_probs[own], orders[own] = max(log10_prob, floor), order
                if order <= width:
                    after[np.uint64(np.int64(own) * width + order - 1)] = node
    for i in range(len(words)):
        _drop_spent_contexts(lookups, after, i * width, min(orders[i], width))


@routine
def _drop_spent_contexts(lookups: Lookups, states: I64, first: int, length: int) -> None:
    """From the longest down, until one has followers or a back-off weight."""
    for order in range(length, 0, -1):
        cell, level = np.uint64(first + order - 1), lookups.of_order(order)
        node = states[cell]
        if node and (level.has_followers(node) or level.log10_backoff(node) != 0):
            return
        states[cell] = 0


@routine
def _prefetch_all_orders(lookups: Lookups, state: I64, word: Any) -> None:
    """With one state there is no list to overlap the cache misses, but its orders can."""
    lookups.unigram(word)
    for is_narrowed in range(2):
        for order in range(2, lookups.order + 1):
            if state[order - 2]:
                level = lookups.of_order(order)
                _, context = lookups.of_order(order - 1).as_context(state[order - 2])
                is_possible, query = level.locate(context, 0, word, True)
                if is_narrowed and is_possible:
                    level.narrow(query)


@callee
def advance_states(
    lookups: Lookups, /, states: I64, words: U32, floor: float, after: Out[I64], scores: Scores
) -> None:
    searches, width = on_stack(_LIST_CELLS), lookups.order - 1
    if len(words) == 1 and not lookups.needs_suffix():
        _prefetch_all_orders(lookups, states, np.int64(words[0]))
    for start in range(0, len(words), _TILE):
        tile = Matches(
            words[start : start + _TILE], scores.log10_probs[start:], scores.orders[start:]
        )
        first = start * width
        _advance_tile(lookups, floor, states[first:], tile, after[first:], searches)
    for i in range(min(len(words), len(scores.log10_backoffs))):
        total = 0.0
        for length in range(width, 0, -1):
            total += _log10_backoff(lookups, length, states[i * width + length - 1])
        scores.log10_backoffs[i] = total


@routine
def _log10_backoff(lookups: Lookups, length: int, node: int) -> float:
    return lookups.of_order(length).log10_backoff(node) if node else 0.0


@brief_kernel
def _read_backoffs(lookups: Lookups, states: I64, weights: Out[F64]) -> None:
    for cell, node in enumerate(states):
        weights[cell] = _log10_backoff(lookups, cell % max(lookups.order - 1, 1) + 1, node)


def log10_backoffs(lookups: Lookups, states: I64) -> F64:
    """The back-off weight of each context in some states. One that is not listed has log10 1."""
    weights = np.empty(states.shape)
    _read_backoffs(lookups, states.ravel(), weights.ravel())
    return weights
