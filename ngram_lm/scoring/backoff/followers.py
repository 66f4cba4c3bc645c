"""The words that a state's contexts list, and the whole distribution that follows from them."""

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ngram_lm.runtime.arrays.logarithms import from_log10
from ngram_lm.runtime.kernels import F64, I64, U32, Out, kernel
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.backoff.stepping import log10_backoffs
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.lookups import ListingLookups, Lookups
from ngram_lm.storage.trie.tables import require_usable_weight
from ngram_lm.text.lexicon import BOS

if TYPE_CHECKING:
    from ngram_lm.scoring.backoff.follower_search import FollowerSearch

_FEW_FOLLOWERS = 256


class Followers(NamedTuple):
    words: U32
    probs: F64


class Context(NamedTuple):
    order: int  # Of its followers.
    weight: float  # The product of the back-off weights of the longer contexts.


class FollowerLists:
    def __init__(self, storage: NgramStorage) -> None:
        self.storage = storage

    def state_of(self, nodes: tuple[int, ...]) -> I64:
        return np.array(nodes + (0,) * (self.storage.order - 1 - len(nodes)), np.int64)

    def contexts(self, state: I64) -> list[Context]:
        """From the longest to the empty one."""
        backoffs, log10_weight, found = log10_backoffs(self.storage.lookups, state), 0.0, []
        for length in range(len(state), 0, -1):
            if state.item(length - 1):
                found.append(Context(length + 1, self._as_probability(log10_weight)))
                log10_weight += backoffs.item(length - 1)
        return [*found, Context(1, self._as_probability(log10_weight))]

    def _as_probability(self, log10_value: float) -> float:
        require_usable_weight(log10_value, self.storage.origin.name)
        return 10**log10_value

    def followers(self, state: I64, order: int) -> Followers:
        """The words that are listed after the state's context of `order - 1` words."""
        if order == 1:
            return self.unigrams
        if not self.storage.lists_followers:
            found = self.search(tuple(state[: order - 1].tolist()))
            return Followers(found.words, from_log10(found.log10_probs))
        lookups = cast(ListingLookups, self.storage.lookups)
        for room in (_FEW_FOLLOWERS, len(self.storage.vocabulary)):
            words, log10_probs = np.empty(room, np.uint32), np.empty(room)
            count = _list_followers(lookups, state, order, words, log10_probs)
            if count <= room:
                break
        return Followers(words[:count], from_log10(np.fmin(log10_probs[:count], 0)))

    @cached_property
    def search(self) -> "FollowerSearch":
        from ngram_lm.scoring.backoff.follower_search import FollowerSearch

        return FollowerSearch(self.storage)

    @cached_property
    def unigrams(self) -> Followers:
        log10_probs = np.empty(len(self.storage.vocabulary))
        _list_unigrams(self.storage.lookups, log10_probs)
        return Followers(np.arange(len(log10_probs), dtype=np.uint32), from_log10(log10_probs))

    def distribution(self, state: I64) -> F64:
        """Every word's back-off at once: shorter contexts first, and longer ones overwrite them."""
        *longer, (_, weight) = self.contexts(state)
        probs = self.unigrams.probs * weight
        for order, weight in reversed(longer):
            words, listed = self.followers(state, order)
            probs.put(words, listed * weight)
        probs[BOS] = 0
        return probs


@kernel
def _list_followers(
    lookups: ListingLookups, state: I64, order: int, words: Out[U32], log10_probs: Out[F64]
) -> int:
    return lookups.followers(state, order, words, log10_probs)


@kernel
def _list_unigrams(lookups: Lookups, log10_probs: Out[F64]) -> None:
    for word in range(len(log10_probs)):
        log10_prob = lookups.unigram_log10_prob(lookups.unigram(word))
        log10_probs[word] = log10_prob if log10_prob < 0 else 0.0
