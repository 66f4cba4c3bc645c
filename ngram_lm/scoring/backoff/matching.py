"""The back-off rule for a run of tokens, one order at a time.

The tokens whose match can still grow are kept in a list, and all of them are extended by one word,
so the cache misses of a whole list overlap.

A node adds its back-off weight to the next token at once; a longer match there overwrites the sum.
Lists run backwards through the text, so that the next token already has its own probability, and
its own node, which is the suffix of the n-gram to look for there.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, U64, Out, callee, routine
from ngram_lm.runtime.kernels.instructions import choose, on_stack
from ngram_lm.scoring.backoff.searches import ENTRY, ENTRY_CELLS, append, narrow_all, read_entry
from ngram_lm.scoring.compiled import Rules, Scores, TokenRun
from ngram_lm.storage.lookups import Lookups

_TILE = 512  # Tokens at a time. What is prefetched for them must stay in the cache.
_LIST_CELLS = ENTRY_CELLS * _TILE
_ONE = np.uint64(1)


class Matches(NamedTuple):
    """Three columns, with an entry for each token."""

    tokens: U32
    log10_probs: Out[F64]
    orders: Out[U32]


@routine
def _back_off(tile: Matches, weights: F64 | None, position: Any, log10_backoff: Any) -> None:
    tile.log10_probs[position] += log10_backoff
    if weights is not None:
        weights[position] += log10_backoff


@routine
def _match_unigrams(
    lookups: Lookups, rules: Rules, tile: Matches, weights: F64 | None, searches: I64
) -> Any:
    """Also begins the searches for bigrams, and returns where their list ends."""
    tokens, log10_probs, orders = tile
    level, above = lookups.of_order(1), lookups.of_order(min(2, lookups.order))
    last, end, suffix = np.uint64(len(tokens) - 1 if lookups.order > 1 else 0), np.uint64(0), 0
    for word in tokens:
        lookups.unigram(word)
    position = np.uint64(len(tokens))
    while position:
        following, position = position, position - _ONE
        word = tokens[position]
        node = lookups.unigram(word)
        log10_probs[position] = max(lookups.unigram_log10_prob(node), rules.floor)
        orders[position] = 1
        if weights is not None:
            weights[position] = 0
        if position < last and word != rules.no_context:
            log10_backoff, context = level.as_context(node)
            _back_off(tile, weights, following, max(log10_backoff, rules.floor))
            search = above.locate(context, suffix, tokens[following], word != rules.last_word)
            end = append(searches, end, following, search)
        suffix = node
    return end


@routine
def _match_order(
    lookups: Lookups,
    order: int,
    rules: Rules,
    tile: Matches,
    weights: F64 | None,
    searches: I64,
    end: Any,
) -> Any:
    """Finish the searches of one order, and put those of the next in their place."""
    tokens, log10_probs, orders = tile
    level, above = lookups.of_order(order), lookups.of_order(min(order + 1, lookups.order))
    last = np.uint64(len(tokens) - 1 if order < lookups.order else 0)
    end = narrow_all(level, searches, end)
    at = kept = later_position = np.uint64(0)
    later_node = 0
    while at < end:
        position, query = read_entry(searches, at)
        word, following, at = tokens[position], position + _ONE, at + ENTRY
        node, log10_prob = level.find(query, word, log10_probs[position])
        if not node:
            continue
        log10_probs[position], orders[position] = max(log10_prob, rules.floor), order
        if position < last:
            log10_backoff, context = level.as_context(node)
            _back_off(tile, weights, following, max(log10_backoff, rules.floor))
            has_suffix = later_position == following
            is_wanted = (word != rules.last_word) & (has_suffix | lookups.has_gaps)
            suffix = choose(has_suffix, later_node, 0)
            search = above.locate(context, suffix, tokens[following], is_wanted)
            kept = append(searches, kept, following, search)
        later_position, later_node = position, node
    return kept


@routine
def _rest(column: F64 | None, start: int) -> Any:
    return None if column is None else column[start:]


@routine
def match(lookups: Lookups, rules: Rules, matches: Matches, weights: F64 | None) -> None:
    """Fill in each token's log10 probability, and the order of the n-gram that it matched.

    `weights` gets the sum of the log10 back-off weights of all the token's contexts. With None,
    the compiler leaves that work out.
    """
    searches, (tokens, log10_probs, orders) = on_stack(_LIST_CELLS), matches
    # Tiles start early, to have their contexts. Going backwards, the tile before mends that part.
    tile_end = len(tokens)
    while tile_end:
        start = max(tile_end - _TILE, 0)
        tile = Matches(tokens[start:tile_end], log10_probs[start:], orders[start:])
        end = _match_unigrams(lookups, rules, tile, _rest(weights, start), searches)
        for order in range(2, lookups.order + 1):
            if end:
                end = _match_order(
                    lookups, order, rules, tile, _rest(weights, start), searches, end
                )
        tile_end = start + lookups.order if start else 0


@routine
def _scored(lookups: Lookups, run: TokenRun, scores: Scores) -> tuple[Matches, int]:
    """Without the history that is too far back to matter."""
    start = max(run.first - lookups.order + 1, 0)
    return Matches(run.tokens[start:], scores.log10_probs[start:], scores.orders[start:]), start


@callee
def score_run(lookups: Lookups, /, run: TokenRun, scores: Scores) -> None:
    match(lookups, run.rules, _scored(lookups, run, scores)[0], None)


@callee
def score_run_with_backoffs(lookups: Lookups, /, run: TokenRun, scores: Scores) -> None:
    matches, start = _scored(lookups, run, scores)
    match(lookups, run.rules, matches, scores.log10_backoffs[start:])


@callee
def find_words(
    lookups: Lookups, /, text: bytes, starts: U32, ends: U32, keys: U64, ids: Out[U32]
) -> None:
    lookups.find_words(text, starts, ends, keys, ids)
