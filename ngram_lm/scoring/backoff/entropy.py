"""The entropy of the distribution that each token was drawn from, with no pass over the words.

A context h gives its followers their listed p, and every other word b(h) q, where q = p(w|h'). So a
sum over all words is that of h', less the followers' terms in q, scaled by b(h), plus their terms
in p. Only the followers are visited, and a context that has many of them is visited once.
"""

import math
from typing import Any, cast

import numpy as np

from ngram_lm.errors import warn
from ngram_lm.runtime.arrays.limits import MAX_ORDER
from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10, from_log10
from ngram_lm.runtime.kernels import F32, F64, I64, U32, Binding, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.scoring.backoff.followers import FollowerLists
from ngram_lm.scoring.backoff.stepping import log10_backoffs
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.storage.lookups import ListingLookups
from ngram_lm.text.lexicon import BOS

_MANY_FOLLOWERS = 16  # The sums of a context with fewer are not worth their memory.
_MANY_WORDS = 20_000
_CONTEXTS = 64  # In one call of the kernel.
_TILE = 64  # Followers at a time.
_TILE_CELLS = _TILE * MAX_ORDER
_LN_10 = math.log(10)
# A context's sums over its followers: of p, of p log10 p, of q, and of q log10 q.
_SUMS = 4


class Entropies:
    """Threads may share it."""

    def __init__(self, lists: FollowerLists, stepper: Stepper) -> None:
        self._storage = storage = lists.storage
        self._lookups, self._stepper = storage.lookups, stepper
        self._search = None if storage.lists_followers else lists.search
        if self._search and len(storage.vocabulary) > _MANY_WORDS:
            warn(
                "--entropy is slow on a KenLM binary file, which must be searched for the followers"
                " of each context; for a long text, use the model as ARPA or .nglm"
            )
        probs = np.delete(lists.unigrams.probs, BOS)
        probs = probs[probs > 0]
        self._of_unigrams = probs.sum(), (probs * np.log10(probs)).sum()
        self._remembered: list[dict[int, list[float]]] = [{} for _ in storage.ngrams]

    def __call__(self, states: I64) -> F64:
        """In bits. `mass` is the sum of p over all words, and `terms` that of p log10 p."""
        mass, terms = (np.full(len(states), each) for each in self._of_unigrams)
        with np.errstate(all="ignore"):
            for length, log10_b in enumerate(log10_backoffs(self._lookups, states).T, 1):
                p, p_terms, q, q_terms = self._follower_sums(states, length).T
                b, others = from_log10(log10_b), np.maximum(mass - q, 0)
                terms = p_terms + np.where(b, b * (terms - q_terms + log10_b * others), 0)
                mass = p + b * others
            if not np.isfinite(mass).all():
                raise self._storage.damaged("a context has a back-off weight that is far too high")
            # Rounded probabilities do not quite sum to 1, so they are divided by their mass.
            return np.maximum(np.log10(mass) - terms / mass, 0) * BITS_PER_LOG10

    def _follower_sums(self, states: I64, length: int) -> F64:
        """For each state, the sums of its context of this length."""
        nodes, first, which = np.unique(states[:, length - 1], True, True)
        remembered, sums = self._remembered[length], np.zeros((len(nodes), _SUMS))
        is_known = np.fromiter(map(remembered.__contains__, nodes.tolist()), np.bool_, len(nodes))
        if is_known.any():
            sums[is_known] = list(map(remembered.__getitem__, nodes[is_known].tolist()))
        new = np.flatnonzero(~is_known & (nodes != 0))
        sums[new], counts = self._work_out(states[first[new]], length)
        large = new[counts >= _MANY_FOLLOWERS]
        remembered.update(zip(nodes[large].tolist(), sums[large].tolist()))
        return sums[which]

    def _work_out(self, states: I64, length: int) -> tuple[F64, I64]:
        """Each context's sums, and how many followers it has."""
        sums, counts = np.empty((len(states), _SUMS)), np.empty(len(states), np.int64)
        if self._search is not None:
            add_up = Binding(_sum_found, self._stepper).call
            for row, context in enumerate(states[:, :length].tolist()):
                words, _, log10_probs = self._search(tuple(context))
                add_up(states[row], length, words, log10_probs, sums[row])
                counts[row] = len(words)
            return sums, counts
        lookups, size = cast(ListingLookups, self._lookups), len(self._storage.vocabulary)
        room = np.empty(size, np.uint32), np.empty(size)
        for span in spans(len(states), _CONTEXTS):
            results = sums[span].ravel(), counts[span]
            _sum_listed(lookups, self._stepper, states[span].ravel(), length, *room, *results)
        return sums, counts


@routine
def _with_term(log10_prob: Any) -> tuple[Any, Any]:
    """p and p log10 p, where 0 log 0 is 0."""
    prob = math.exp(_LN_10 * log10_prob)
    return prob, prob * log10_prob if prob else 0.0


@routine
def _add_up(
    stepper: Stepper, state: I64, length: int, words: U32, log10_probs: Any, sums: F64
) -> None:
    """The sums over the followers of the state's context of this length."""
    shorter, unused = on_stack(_TILE_CELLS), on_stack(_TILE_CELLS)
    lower, width = on_stack(_TILE).view(np.float64), stepper.width
    for i in range(min(len(words), _TILE)):
        for cell in range(width):
            shorter[i * width + cell] = state[cell] if cell < length - 1 else 0
    p = p_terms = q = q_terms = 0.0
    for i in range(len(words)):
        if i % _TILE == 0:
            stepper.advance(shorter, words[i : i + _TILE], unused, lower)
        if words[i] != BOS:
            prob, term = _with_term(min(log10_probs[i], 0.0))
            p, p_terms = p + prob, p_terms + term
            prob, term = _with_term(lower[i % _TILE])
            q, q_terms = q + prob, q_terms + term
    sums[0], sums[1], sums[2], sums[3] = p, p_terms, q, q_terms


@kernel
def _sum_found(
    stepper: Stepper, /, state: I64, length: int, words: U32, log10_probs: F32, sums: Out[F64]
) -> None:
    _add_up(stepper, state, length, words, log10_probs, sums)


@kernel
def _sum_listed(
    lookups: ListingLookups,
    stepper: Stepper,
    states: I64,
    length: int,
    words: Out[U32],
    log10_probs: Out[F64],
    sums: Out[F64],
    counts: Out[I64],
) -> None:
    width = lookups.order - 1
    for row in range(len(counts)):
        state = states[row * width : (row + 1) * width]
        counts[row] = min(lookups.followers(state, length + 1, words, log10_probs), len(words))
        _add_up(stepper, state, length, words[: counts[row]], log10_probs, sums[_SUMS * row :])
