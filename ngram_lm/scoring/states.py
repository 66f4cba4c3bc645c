"""Scores word by word. A state holds the nodes of the contexts that still matter."""

from typing import Any

import numpy as np

from ngram_lm.limits import MAX_ORDER
from ngram_lm.runtime.kernels import I64, U32, Out, as_float, kernel, prefetch, routine
from ngram_lm.scoring.matching import node_width
from ngram_lm.trie.index import home_slot
from ngram_lm.trie.packed import BACKOFF, INNER_CELLS, PROB, START, find_follower

# A state is an int64 array: the order that its last word matched; the number of contexts; and
# from CONTEXTS on, for the last word, the last two and so on, the node's first cell or 0.
MATCHED, LENGTH, CONTEXTS = range(3)


def new_state() -> I64:
    """The empty context."""
    return np.zeros(CONTEXTS + MAX_ORDER, np.int64)


@routine
def _followers(cells: U32, node: int) -> tuple[Any, Any]:
    """The first one, and their number."""
    if not node:
        return 0, 0
    first = np.int64(cells[node + START])
    return first, cells[node + INNER_CELLS + START] - first


@kernel
def advance(cells: U32, layout: I64, floor: float, state: I64, word: int, after: Out[I64]) -> float:
    """log10 p(word | state), where a listed one is at least `floor`. `after` may be `state`."""
    top = len(layout) // 2
    contexts = min(state[LENGTH], top - 1)
    for i in range(contexts):
        first, size = _followers(cells, state[CONTEXTS + i])
        prefetch(cells, layout[2 * i + 3] + 2 * first + home_slot(word, size))

    node = layout[0] + node_width(layout, 1) * word
    log10_prob = max(np.float64(as_float(cells[node + PROB])), floor)
    after[MATCHED], after[LENGTH] = 1, 0
    for i in range(min(contexts + 1, top - 1)):
        context = state[CONTEXTS + i] if i < contexts else 0
        after[CONTEXTS + i] = node
        if node and (_followers(cells, node)[1] or as_float(cells[node + BACKOFF])):
            after[LENGTH] = i + 1
        first, size = _followers(cells, context)
        width = node_width(layout, i + 2)
        nodes, slots = layout[2 * i + 2] + width * first, layout[2 * i + 3] + 2 * first
        node = find_follower(cells, nodes, width, slots, size, word)
        if node:
            log10_prob = max(np.float64(as_float(cells[node + PROB])), floor)
            after[MATCHED] = i + 2
        elif context:
            log10_prob += as_float(cells[context + BACKOFF])
    return float(log10_prob)
