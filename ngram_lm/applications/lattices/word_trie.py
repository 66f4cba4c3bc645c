"""A model's words as a trie of bytes, and the price of the words that it lacks.

An unknown word has the probability p(<unk> | h) S(word), as in `scoring.spelling`. But an untrained
`<unk>` is as likely as one rare word, so it is raised to the rate of all unknown words together.
"""

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import F64, I64, U8, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import as_float, between, trailing_zeros
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.spelling import spelling_model
from ngram_lm.scoring.stepper import Stepper, advance
from ngram_lm.text.lexicon import EOS, UNK
from ngram_lm.text.spans import PADDING, line_bounds

ROOT, OUTSIDE = 0, -1
FIRST_BYTE = EOS + 1  # The spelling model's id for the byte 0.
ADDED = 2**32 - 1  # In place of an id, for a word that is given beside the model's own.
_FIRST_CHILD, _WORD, _BELOW, _SPELLED, _CELLS = range(5)
_HIGHEST_RATE = 0.1  # Of unknown words. A tiny corpus would suggest more.


class WordTrie(NamedTuple):
    """The nodes are numbered level by level, so a node's children lie side by side."""

    nodes: U32  # The four cells of each lie together, so that a step costs one cache miss.
    letters: U8  # The byte that leads to each node. It ends in PADDING.
    spelling_states: I64  # The spelling model's, at each node.
    speller: Stepper
    log10_unknown: float  # The rate of unknown words.
    log10_raise: float  # What brings `<unk>` up to that rate.
    log10_added: float  # Stands for the spelling of an added word, to make it a median word.

    @routine
    def word(self, node: int) -> Any:
        """The id of the word that ends here, or UNK."""
        return np.int64(self.nodes[np.uint64(_CELLS * node + _WORD)])

    @routine
    def log10_below(self, node: int) -> float:
        """The summed probability of the words that start so."""
        return np.float64(as_float(self.nodes[np.uint64(_CELLS * node + _BELOW)]))

    @routine
    def log10_spelled(self, node: int) -> float:
        """The spelling model's probability of starting so."""
        return np.float64(as_float(self.nodes[np.uint64(_CELLS * node + _SPELLED)]))

    @routine
    def child(self, node: int, byte: int) -> int:
        first = np.int64(self.nodes[np.uint64(_CELLS * node + _FIRST_CHILD)])
        last = np.int64(self.nodes[np.uint64(_CELLS * (node + 1) + _FIRST_CHILD)])
        for start in range(first, last, 64):
            found = between(self.letters, start, byte, 0)
            if found:
                child = start + trailing_zeros(found)
                return child if child < last else OUTSIDE
        return OUTSIDE

    @routine
    def walk(self, node: int, text: bytes, start: int, end: int) -> int:
        for at in range(start, end):
            if node == OUTSIDE:
                break
            node = self.child(node, text[at])
        return node


def word_trie(lm: LanguageModel, added: Sequence[str] = ()) -> WordTrie:
    """`added` are further words, which need not pay for their spelling."""
    vocabulary, probs = lm.storage.vocabulary, lm.unigrams[EOS + 1 :]
    median, rate = _median_and_unknown_rate(probs)
    rate = max(min(rate, _HIGHEST_RATE), lm.unigrams[UNK])
    text, bounds = vocabulary.lines, vocabulary.bounds[EOS + 1 :]
    starts, ends, ids = bounds[:-1], bounds[1:] - 1, np.arange(EOS + 1, len(vocabulary))
    if new := sorted({word for word in added if word not in vocabulary}):
        places = [bisect(vocabulary.words, word, EOS + 1) - EOS - 1 for word in new]
        lines = "".join(f"{word}\n" for word in new).encode()
        bounds, text = len(text) + line_bounds(lines), text + lines
        starts, ends = (
            np.insert(starts, places, bounds[:-1]),
            np.insert(ends, places, bounds[1:] - 1),
        )
        ids, probs = np.insert(ids, places, ADDED), np.insert(probs, places, median)

    shared, sizes = np.empty_like(starts), np.zeros((ends - starts).max(initial=0) + 2, np.int64)
    _count_nodes(text, starts, ends, shared, sizes)
    levels = sizes.cumsum()  # Where each level starts.
    count, letters = levels[-1], np.zeros(levels[-1] + len(PADDING), np.uint8)
    parents, word_nodes = np.zeros(count, np.int64), np.empty_like(starts)
    _number_nodes(text, starts, ends, shared, levels.copy(), parents, letters, word_nodes)
    nodes, below = np.zeros((count + 1, _CELLS), np.uint32), np.zeros(count)
    nodes[word_nodes, _WORD], below[word_nodes] = ids, probs
    _add_to_parents(parents, below)

    spelling = spelling_model(lm.storage)
    spelled, states = np.zeros(count), np.empty((count, spelling.stepper.width), np.int64)
    states[ROOT] = spelling.start(True)
    for first, last in pairwise(levels[1:].tolist()):
        above, tokens = parents[first:last], letters[first:last] + np.uint32(FIRST_BYTE)
        log10_probs, states[first:last] = advance(spelling.stepper, states.take(above, 0), tokens)
        spelled[first:last] = spelled[above] + log10_probs
    nodes[:, _FIRST_CHILD] = np.append(1, np.bincount(parents[1:], minlength=count)).cumsum()
    nodes.view(np.float32)[:-1, _BELOW] = np.log10(np.maximum(below, 10**LOG10_ZERO))
    nodes.view(np.float32)[:-1, _SPELLED] = spelled
    return WordTrie(
        nodes.ravel(),
        letters,
        states.ravel(),
        spelling.stepper,
        math.log10(rate),
        math.log10(rate / max(lm.unigrams[UNK], 10**LOG10_ZERO)),
        math.log10(median / rate),
    )


def _median_and_unknown_rate(probs: F64) -> tuple[float, float]:
    """About half of a corpus's words occur once, and Good-Turing gives their mass to new words."""
    positive = np.sort(probs[probs > 0]) if probs.any() else np.ones(1)
    rarer = positive[: len(positive) // 2 + 1]
    return rarer[-1], rarer.sum()


@kernel
def _count_nodes(text: bytes, starts: I64, ends: I64, shared: Out[I64], sizes: Out[I64]) -> None:
    """A word has a new node for each byte that it does not share with the word before."""
    sizes[1] = 1
    for i in range(len(starts)):
        depth = 0
        while i and starts[i - 1] + depth < ends[i - 1]:
            if text[starts[i - 1] + depth] != text[starts[i] + depth]:
                break
            depth += 1
        shared[i] = depth
        for level in range(depth + 1, ends[i] - starts[i] + 1):
            sizes[level + 1] += 1


@kernel
def _number_nodes(
    text: bytes,
    starts: I64,
    ends: I64,
    shared: I64,
    free: Out[I64],
    parents: Out[I64],
    letters: Out[U8],
    word_nodes: Out[I64],
) -> None:
    """`free` has each level's next number. The words are sorted, so a parent is its latest node."""
    free[0] = ROOT + 1
    for i in range(len(starts)):
        for depth in range(shared[i], ends[i] - starts[i]):
            node = free[depth + 1]
            parents[node], letters[node] = free[depth] - 1, text[starts[i] + depth]
            free[depth + 1] += 1
        word_nodes[i] = free[ends[i] - starts[i]] - 1


@kernel
def _add_to_parents(parents: I64, below: Out[F64]) -> None:
    for node in range(len(parents) - 1, 0, -1):
        below[parents[node]] += below[node]
