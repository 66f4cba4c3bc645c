"""The entropy of the distribution that each token was drawn from, with no pass over the words.

A context h gives its followers their listed p, and every other word b(h) q, where q = p(w|h'). So a
sum over all words is that of h', less the followers' terms in q, scaled by b(h), plus their terms
in p. Only the followers are visited, and a context that has many of them is visited once.

There are two such sums: the mass, which is that of p, and the terms, which is that of p log10 p.
"""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from ngram_lm.errors import option, warn
from ngram_lm.runtime.arrays.indexing import sum_by
from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10, from_log10
from ngram_lm.runtime.kernels import AHEAD, F64, I64, U32, Out, brief_kernel, kernel, routine
from ngram_lm.runtime.kernels.instructions import multiply_high, prefetch
from ngram_lm.scoring.backoff.followers import FollowerLists
from ngram_lm.scoring.backoff.stepping import log10_backoffs
from ngram_lm.scoring.stepper import Stepper, advance
from ngram_lm.storage.lookups import ListingLookups
from ngram_lm.text.lexicon import BOS
from ngram_lm.text.spans import MIXER

_MANY_FOLLOWERS = 8  # The sums of a context with fewer are not worth their memory.
_MANY_WORDS = 20_000
_BATCH = 1 << 14  # Followers at a time.
_SLOT = 3  # The cells of a remembered context: its node, its mass and its terms.
_MOST_PROBES = 16


class Entropies:
    """Threads may share it, since the kernels that use its hash tables keep the GIL."""

    def __init__(self, lists: FollowerLists, stepper: Stepper) -> None:
        self._storage = storage = lists.storage
        self._lookups, self._stepper = storage.lookups, stepper
        self._search = None if storage.lists_followers else lists.search
        if self._search and len(storage.vocabulary) > _MANY_WORDS:
            warn(
                f"{option(entropy=True)} is slow on a KenLM binary file, which must be searched"
                " for the followers of each context; for a long text, use the model as ARPA or"
                " .nglm"
            )
        probs = np.delete(lists.unigrams.probs, BOS)
        probs = probs[probs > 0]
        self._of_unigrams = probs.sum(), (probs * np.log10(probs)).sum()
        slots = (ngrams // (2 * _MANY_FOLLOWERS) + 1 for ngrams in storage.ngrams)
        self._remembered = [np.zeros(_SLOT * size, np.int64) for size in slots]

    def __call__(self, states: I64) -> F64:
        """In bits."""
        with np.errstate(all="ignore"):
            mass, terms = self._sums(states, np.arange(len(states)), states.shape[1])
            if not np.isfinite(mass).all():
                raise self._storage.damaged("a context has a back-off weight that is far too high")
            # Rounded probabilities do not quite sum to 1, so they are divided by their mass.
            return np.maximum(np.log10(mass) - terms / mass, 0) * BITS_PER_LOG10

    def _sums(self, states: I64, rows: I64, length: int) -> tuple[F64, ...]:
        """For some rows of the states, the sums of their contexts of this length."""
        if not length:
            return tuple(np.full(len(rows), each) for each in self._of_unigrams)
        table, nodes = self._remembered[length], states[:, length - 1][rows]
        mass, terms = np.zeros((2, len(rows)))
        _recall(table, nodes, mass, terms)
        unknown = np.flatnonzero(mass == 0)
        mass[unknown], terms[unknown] = self._sums(states, rows[unknown], length - 1)
        listed = unknown[nodes[unknown] != 0]
        distinct, which = np.unique(nodes[listed], return_inverse=True)
        new = np.empty_like(distinct)
        new[which] = listed
        contexts = states.take(rows[new], axis=0)
        counts, p, p_terms, q, q_terms = self._follower_sums(contexts, length)
        log10_b = log10_backoffs(self._lookups, contexts)[:, length - 1]
        b, others = from_log10(log10_b), np.maximum(mass[new] - q, 0)
        rest = np.where(b, b * (terms[new] - q_terms + log10_b * others), 0)
        mass[listed], terms[listed] = (p + b * others)[which], (p_terms + rest)[which]
        large = new[counts >= _MANY_FOLLOWERS]
        _remember(table, nodes[large], mass[large], terms[large])
        return mass, terms

    def _follower_sums(self, states: I64, length: int) -> F64:
        """Five rows: each context's number of followers, their sums in p, and those in q."""
        sums, shorter = [np.empty((5, 0))], states * (np.arange(states.shape[1]) < length - 1)
        for span, counts, words, log10_p in self._followers(states, length):
            log10_q, _ = advance(self._stepper, shorter[span].repeat(counts, axis=0), words)
            owners = np.arange(len(counts), dtype=np.uint32).repeat(counts)
            summands = *_summands(words, np.minimum(log10_p, 0)), *_summands(words, log10_q)
            sums.append(np.array([counts, *(sum_by(owners, x, len(counts)) for x in summands)]))
        return np.hstack(sums)

    def _followers(self, states: I64, length: int) -> Iterator[tuple[slice, I64, U32, Any]]:
        """In batches: which states, how many followers each has, and their words and log10 p."""
        if self._search is not None:
            for row, context in enumerate(states[:, :length].tolist()):
                words, _, found = self._search(tuple(context))
                yield slice(row, row + 1), np.array([len(words)]), words, found
            return
        lookups, room = cast(ListingLookups, self._lookups), _BATCH + len(self._storage.vocabulary)
        words, log10_probs = np.empty(room, np.uint32), np.empty(room)
        counts, row = np.empty(len(states), np.int64), 0
        while row < len(states):
            end, size = _list(lookups, states.ravel(), length, row, words, log10_probs, counts)
            yield slice(row, end), counts[row:end], words[:size], log10_probs[:size]
            row = end


def _summands(words: U32, log10_probs: Any) -> tuple[F64, F64]:
    """p and p log10 p, where 0 log 0 is 0. `<s>` is never predicted."""
    probs = np.where(words == BOS, 0, from_log10(log10_probs))
    return probs, np.where(probs, probs * log10_probs, 0)


@kernel
def _list(
    lookups: ListingLookups,
    states: I64,
    length: int,
    row: int,
    words: Out[U32],
    log10_probs: Out[F64],
    counts: Out[I64],
) -> tuple[int, int]:
    """A batch of followers, from `row` on. Returns the next row and the size of the batch."""
    width, size = lookups.order - 1, 0
    while row < len(counts) and size < _BATCH:
        state = states[row * width : (row + 1) * width]
        count = lookups.followers(state, length + 1, words[size:], log10_probs[size:])
        counts[row] = min(count, len(words) - size)
        row, size = row + 1, size + counts[row]
    return row, size


@routine
def _home(table: I64, node: int) -> Any:
    return _SLOT * np.int64(multiply_high(np.uint64(node) * MIXER, len(table) // _SLOT))


@routine
def _slot(table: I64, node: int) -> int:
    """The one that holds a node, or else an empty one, or else one to take over."""
    slot = _home(table, node)
    for _ in range(_MOST_PROBES):
        if table[slot] in (0, node):
            break
        slot = slot + _SLOT if slot + _SLOT < len(table) else 0
    return slot


@brief_kernel
def _recall(table: I64, nodes: I64, mass: Out[F64], terms: Out[F64]) -> None:
    sums = table.view(np.float64)
    for i, node in enumerate(nodes):
        prefetch(table, _home(table, nodes[min(i + 4 * AHEAD, len(nodes) - 1)]))
        slot = _slot(table, node)
        if table[slot] == node:
            mass[i], terms[i] = sums[slot + 1], sums[slot + 2]


@brief_kernel
def _remember(table: Out[I64], nodes: I64, mass: F64, terms: F64) -> None:
    sums = table.view(np.float64)
    for i, node in enumerate(nodes):
        slot = _slot(table, node)
        table[slot], sums[slot + 1], sums[slot + 2] = node, mass[i], terms[i]
