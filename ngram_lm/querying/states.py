"""Scores word by word. A state holds the nodes of the contexts that still matter."""

import math
from typing import Any

import numpy as np

from ngram_lm.arrays.limits import MAX_ORDER
from ngram_lm.kernels import I64, U8, U32, U64, Out, brief_kernel, routine
from ngram_lm.kernels.instructions import as_float, borrow, give_back, prefetch
from ngram_lm.querying.matching import NO_WORD
from ngram_lm.querying.sentence import CELLS_TO_READ, read_ids
from ngram_lm.storage.fast.nodes import (
    BACKOFF,
    ORDER,
    PROB,
    Section,
    aim,
    followers_of,
    look,
    prefetch_node,
    section,
    settle,
)
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK

# A state is an int64 array: the order that its last word matched; the number of contexts; and
# from CONTEXTS on, for the last word, the last two and so on, the node's first cell or 0.
MATCHED, LENGTH, CONTEXTS = range(3)


def new_state() -> I64:
    """The empty context."""
    return np.zeros(CONTEXTS + MAX_ORDER, np.int64)


@routine
def _follower(cells: U32, above: Section, context: int, word: int, is_final: bool) -> Any:
    """A word's node after a context, or 0. Unless `is_final`, it is only the likely one."""
    if not context:
        return 0
    followers, size, start, sought = aim(cells, above, context, word)
    node = look(cells, above[2], followers, size, start, sought)
    return settle(cells, above[2], followers, size, node, word) if is_final and node else node


@routine
def _step(cells: U32, layout: I64, floor: float, state: I64, word: Any, after: I64) -> float:
    """log10 p(word | state), where a listed one is at least `floor`. `after` may be `state`."""
    contexts = min(state[LENGTH], layout[ORDER] - 1)
    unigrams, _, width = section(layout, 1)
    node = unigrams + width * word
    prefetch_node(cells, node)
    for i in range(contexts):  # All the orders wait for their lines together, then for their nodes.
        if state[CONTEXTS + i]:
            prefetch(cells, aim(cells, section(layout, i + 2), state[CONTEXTS + i], word)[2])
    for i in range(contexts):
        context = state[CONTEXTS + i]
        prefetch_node(cells, _follower(cells, section(layout, i + 2), context, word, False))

    log10_prob = max(np.float64(as_float(cells[node + PROB])), floor)
    after[MATCHED], after[LENGTH] = 1, 0
    for i in range(min(contexts + 1, layout[ORDER] - 1)):
        context = state[CONTEXTS + i] if i < contexts else 0
        after[CONTEXTS + i] = node
        if node and (followers_of(cells, node)[1] or as_float(cells[node + BACKOFF])):
            after[LENGTH] = i + 1
        node = _follower(cells, section(layout, i + 2), context, word, True)
        if node:
            log10_prob = max(np.float64(as_float(cells[node + PROB])), floor)
            after[MATCHED] = i + 2
        elif context:
            log10_prob += as_float(cells[context + BACKOFF])
    return float(log10_prob)


@brief_kernel
def advance(cells: U32, layout: I64, floor: float, state: I64, word: int, after: Out[I64]) -> float:
    return _step(cells, layout, floor, state, word, after)


@brief_kernel
def follow(
    cells: U32, layout: I64, table: U64, spelling: U8, text: bytes, word: int, state: Out[I64]
) -> float:
    """Set the state to that after a phrase, and then after a word if there is one, with its score.

    `<s>` counts first and after `</s>`, and `</s>` last. Anywhere else they are the unknown word.
    """
    scratch = borrow(CELLS_TO_READ * len(text))
    ids = read_ids(table, spelling, text, scratch)[0]
    ids[-1], end = word, len(ids) - (word == NO_WORD)  # The word takes the place of the LF.
    state[LENGTH], log10_prob = 0, 0.0
    for i in range(max(end - layout[ORDER], 0), end):
        token = ids[i]
        if token == SENTENCE_END or (token == BOS and (i == 0 or ids[i - 1] == EOS)):
            token, state[LENGTH] = BOS, 0
        elif token == BOS or (token == EOS and i + 2 < len(ids)):
            token = UNK
        log10_prob = _step(cells, layout, -math.inf, state, np.int64(token), state)
    give_back(scratch)
    return log10_prob
