"""The entropy of the distribution that each token was drawn from, with no pass over the words.

A context h gives its followers their listed p, and every other word b(h) q, where q = p(w|h'). So a
sum over all words is that of h', less the followers' terms in q, scaled by b(h), plus their terms
in p. Only the followers are visited, and a context that has many of them is visited once.
"""

import math
from typing import Any, cast

import numpy as np

from ngram_lm.errors import OptionError, warn
from ngram_lm.runtime.arrays.limits import MAX_ORDER
from ngram_lm.runtime.arrays.logarithms import from_log10
from ngram_lm.runtime.kernels import F32, F64, I64, U32, Binding, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.scoring.follower_search import FollowerSearch
from ngram_lm.scoring.passages import BackoffScorer, Scored, Scorer
from ngram_lm.scoring.predictor import Predictor
from ngram_lm.scoring.sentence import BITS_PER_LOG10
from ngram_lm.scoring.spelling import SpellingScorer
from ngram_lm.scoring.stepping import log10_backoffs, states_before, step
from ngram_lm.storage.lookups import ListingLookups, Lookups
from ngram_lm.text.lexicon import BOS

_MANY_FOLLOWERS = 16  # The sums of a context with fewer are not worth their memory.
_MANY_WORDS = 20_000
_CONTEXTS = 64  # In one call of the kernel.
_LN_10 = math.log(10)
# A context's sums over its followers: of p, of p log10 p, of q, and of q log10 q.
_SUMS = 4


class Entropies:
    """Call it with what the scorer gave. Threads may share it."""

    def __init__(self, scorer: Scorer) -> None:
        if not isinstance(
            scorer.inner if isinstance(scorer, SpellingScorer) else scorer, BackoffScorer
        ):
            raise OptionError(
                "--entropy needs a plain back-off model; with word classes or a cache, it would"
                " have to visit every word of the vocabulary for every token"
            )
        self._storage = storage = scorer.storage
        self._lookups, self._bos = storage.lookups, scorer.settings.bos
        self._search = None if storage.lists_followers else FollowerSearch(storage)
        if self._search and len(storage.vocabulary) > _MANY_WORDS:
            warn(
                "--entropy is slow on a KenLM binary file, which must be searched for the followers"
                " of each context; for a long text, use the model as ARPA or .nglm"
            )
        probs = np.delete(Predictor(storage).unigrams.probs, BOS)
        probs = probs[probs > 0]
        self._of_unigrams = probs.sum(), (probs * np.log10(probs)).sum()
        self._remembered: list[dict[int, list[float]]] = [{} for _ in storage.ngrams]

    def __call__(self, scored: Scored) -> F64:
        """In bits, for each of `scored.framed.tokens`."""
        blocks = states_before(self._lookups, scored.framed.tokens, self._bos)
        return np.concatenate([np.empty(0), *map(self._of_states, blocks)])

    def _of_states(self, states: I64) -> F64:
        """`mass` is the sum of p over all words, and `terms` that of p log10 p."""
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
            add_up = Binding(_sum_found, self._lookups).call
            for row, context in enumerate(states[:, :length].tolist()):
                words, _, log10_probs = self._search(tuple(context))
                add_up(states[row], length, words, log10_probs, sums[row])
                counts[row] = len(words)
            return sums, counts
        lookups, size = cast(ListingLookups, self._lookups), len(self._storage.vocabulary)
        room = np.empty(size, np.uint32), np.empty(size)
        for span in spans(len(states), _CONTEXTS):
            results = sums[span].ravel(), counts[span]
            _sum_listed(lookups, states[span].ravel(), length, *room, *results)
        return sums, counts


@routine
def _with_term(log10_prob: Any) -> tuple[Any, Any]:
    """p and p log10 p, where 0 log 0 is 0."""
    prob = math.exp(_LN_10 * log10_prob)
    return prob, prob * log10_prob if prob else 0.0


@routine
def _add_up(
    lookups: Lookups, state: I64, length: int, words: U32, log10_probs: Any, sums: F64
) -> None:
    """The sums over the followers of the state's context of this length."""
    shorter, unused = on_stack(MAX_ORDER), on_stack(MAX_ORDER)
    for cell in range(lookups.order - 1):
        shorter[cell] = state[cell] if cell < length - 1 else 0
    p = p_terms = q = q_terms = 0.0
    for i in range(len(words)):
        if words[i] != BOS:
            prob, term = _with_term(min(log10_probs[i], 0.0))
            p, p_terms = p + prob, p_terms + term
            lower = step(lookups, -math.inf, shorter, np.int64(words[i]), unused)
            prob, term = _with_term(lower.log10_prob)
            q, q_terms = q + prob, q_terms + term
    sums[0], sums[1], sums[2], sums[3] = p, p_terms, q, q_terms


@kernel
def _sum_found(
    lookups: Lookups, /, state: I64, length: int, words: U32, log10_probs: F32, sums: Out[F64]
) -> None:
    _add_up(lookups, state, length, words, log10_probs, sums)


@kernel
def _sum_listed(
    lookups: ListingLookups,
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
        _add_up(lookups, state, length, words[: counts[row]], log10_probs, sums[_SUMS * row :])
