"""Searches the fast layout. A node is known by its first cell, which is never 0.

Most contexts have all their followers in one cache line. Those are compared at once, and left out
of the index. Every offset that is read from the file is clamped to its section.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U8, U32, U64, routine
from ngram_lm.runtime.kernels.instructions import (
    as_float,
    between,
    choose,
    prefetch,
    trailing_zeros,
)
from ngram_lm.storage.fast.nodes import BACKOFF, INNER_CELLS, PROB, START, TOP_CELLS, WORD
from ngram_lm.storage.lookups import Query
from ngram_lm.storage.trie.index import LINE, guess, hashed, in_one_run, search
from ngram_lm.text.lexicon import find_ids


@routine
def _prefetch_node(cells: U32, node: Any) -> None:
    """With the next one, which tells where its followers end."""
    prefetch(cells, node)
    prefetch(cells, node + 2 * INNER_CELLS - 1)


class FastOrder(NamedTuple):
    cells: U32
    nodes: int  # The cell at which the nodes start.
    width: int  # The cells of a node.
    size: int  # The number of nodes.
    directory: int  # The cell at which the index starts.
    last_line: int  # Of the index.

    @routine
    def follower_range(self, context: Any) -> tuple[Any, Any]:
        """The first follower of a node of the order below, and how many there are."""
        start, end = np.uint64(context + START), np.uint64(context + INNER_CELLS + START)
        first = min(self.cells[start], self.size)
        return first, min(np.uint32(self.cells[end] - first), self.size - first)

    @routine
    def as_context(self, node: Any) -> tuple[Any, Any]:
        return self.log10_backoff(node), node

    @routine
    def locate(self, context: Any, suffix: Any, word: Any, is_wanted: bool) -> tuple[bool, Query]:
        """The query has the followers' first cell and number, and where to look and for what.

        That is the word itself among the followers, or else its tag in a line of the index.
        """
        first, size = self.follower_range(context)
        line, tag = hashed(self.cells, self.directory, first, word)
        followers = self.nodes + self.width * first
        is_near = in_one_run(followers, self.width * size, LINE)
        start = choose(is_near, followers, self.directory + LINE * min(line, self.last_line))
        is_wanted &= size != 0
        prefetch(self.cells, choose(is_wanted, start, 0))
        return is_wanted, (followers, size, start, choose(is_near, word, tag))

    @routine
    def stages(self) -> int:
        return 1

    @routine
    def narrow(self, query: Query) -> tuple[bool, Query]:
        """The likely node takes the place of `start`. The line is read both ways, unbranched."""
        (followers, size, start, sought), cells, width = query, self.cells, self.width
        line, words = start & -LINE, 0x5555 if width == TOP_CELLS else 0x1111
        matches = np.int64(between(cells, line, sought, 0)) & words
        offset = trailing_zeros(matches >> (start & LINE - 1))
        is_likely, rank = guess(cells, line, sought, size)
        offset = choose(start == followers, offset, choose(is_likely, width * rank, width * size))
        node = choose(offset < width * size, followers + offset, 0)
        _prefetch_node(cells, node)
        return node != 0, (followers, size, node, sought)

    @routine
    def find(self, query: Query, word: Any, backed_off: float) -> tuple[Any, Any]:
        followers, size, node, _ = query
        if self.cells[np.uint64(node + WORD)] != word:
            rank = search(self.cells, followers, self.width, size, word)
            node = followers + self.width * rank if rank >= 0 else 0
        return node, as_float(self.cells[np.uint64(node + PROB)])

    @routine
    def log10_backoff(self, node: Any) -> Any:
        return as_float(self.cells[np.uint64(node + BACKOFF)])

    @routine
    def has_followers(self, node: Any) -> Any:
        start = np.uint64(node + START)
        return self.cells[start] != self.cells[start + np.uint64(INNER_CELLS)]


class FastLookups(NamedTuple):
    cells: U32  # The whole file.
    extents: I64  # For each order, the five numbers of its `FastOrder`.
    table: U64
    spelling: U8
    order: int
    has_gaps: bool

    @routine
    def needs_suffix(self) -> bool:
        return False

    @routine
    def find_words(self, text: bytes, starts: U32, ends: U32, keys: U64, ids: U32) -> None:
        find_ids(self.table, self.spelling, text, starts, ends, keys, ids)

    @routine
    def unigram(self, word: Any) -> Any:
        unigrams = self.of_order(1)
        node = unigrams.nodes + unigrams.width * np.int64(word)
        _prefetch_node(self.cells, node)
        return node

    @routine
    def unigram_log10_prob(self, node: Any) -> Any:
        return as_float(self.cells[np.uint64(node + PROB)])

    @routine
    def of_order(self, order: int) -> FastOrder:
        row = self.extents[np.uint64(5 * (order - 1)) :]
        return FastOrder(self.cells, row[0], row[1], row[2], row[3], row[4])

    @routine
    def followers(self, state: I64, order: int, words: U32, log10_probs: F64) -> Any:
        level, last_word = self.of_order(order), self.of_order(1).size - 1
        first, size = level.follower_range(state[order - 2])
        size = min(size, last_word + 1)
        for i in range(size if size <= len(words) else 0):
            node = np.uint64(level.nodes + level.width * (first + i))
            words[i] = min(self.cells[node + np.uint64(WORD)], last_word)
            log10_probs[i] = as_float(self.cells[node + np.uint64(PROB)])
        return size
