"""Scores word by word. A state holds the nodes of the contexts that still matter."""

import numpy as np

from ngram_lm.limits import MAX_ORDER
from ngram_lm.runtime.kernels import I64, U32, Out, as_float, kernel, prefetch
from ngram_lm.scoring.matching import node_width
from ngram_lm.trie.packed import BACKOFF, INNER_CELLS, PROB, START, find_follower, home_slot

# A state is an int64 array: the order that its last word matched; the number of contexts; and
# from CONTEXTS on, for the last word, the last two and so on, the node's first cell or 0.
MATCHED, LENGTH, CONTEXTS = range(3)


def new_state() -> I64:
    """The empty context."""
    return np.zeros(CONTEXTS + MAX_ORDER, np.int64)


@kernel
def advance(cells: U32, layout: I64, floor: float, state: I64, word: int, after: Out[I64]) -> float:
    """log10 p(word | state), where a listed one is at least `floor`. `after` may be `state`."""
    contexts = min(state[LENGTH], len(layout) // 2 - 1)
    for order in range(2, contexts + 2):
        if context := state[CONTEXTS + order - 2]:
            first = np.int64(cells[context + START])
            size = cells[context + INNER_CELLS + START] - first
            prefetch(cells, layout[2 * order - 1] + 2 * first + home_slot(word, size))

    node = layout[0] + node_width(layout, 1) * word
    log10_prob = max(np.float64(as_float(cells[node + PROB])), floor)
    matched, length = 1, 0
    for order in range(2, min(contexts + 2, len(layout) // 2) + 1):
        context, after[CONTEXTS + order - 2] = state[CONTEXTS + order - 2], node
        if node:
            has_followers = cells[node + START] != cells[node + INNER_CELLS + START]
            if has_followers or as_float(cells[node + BACKOFF]):
                length = order - 1
        node = 0
        if context and order <= contexts + 1:
            first, width = np.int64(cells[context + START]), node_width(layout, order)
            size = cells[context + INNER_CELLS + START] - first
            nodes, slots = layout[2 * order - 2] + width * first, layout[2 * order - 1] + 2 * first
            node = find_follower(cells, nodes, width, slots, size, word)
            if node:
                log10_prob, matched = max(np.float64(as_float(cells[node + PROB])), floor), order
            else:
                log10_prob += as_float(cells[context + BACKOFF])
    after[MATCHED], after[LENGTH] = matched, length
    return float(log10_prob)
