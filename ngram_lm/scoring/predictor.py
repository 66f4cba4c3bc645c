"""What comes next: one word's probability, the whole distribution, and its top."""

import math
from bisect import bisect_left, bisect_right
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ngram_lm.errors import InputError, whole_number
from ngram_lm.runtime.arrays.largest import largest
from ngram_lm.runtime.arrays.logarithms import from_log10
from ngram_lm.runtime.kernels import F64, I64, U32, Binding, Out, brief_kernel, kernel
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.characters import row_reader
from ngram_lm.scoring.passages import word_ids
from ngram_lm.scoring.phrases import follow_phrase, phrase_prob
from ngram_lm.scoring.states import States
from ngram_lm.scoring.stepping import advance_within, log10_backoffs, step
from ngram_lm.storage.base import Storage
from ngram_lm.storage.lookups import ListingLookups, Lookups
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK
from ngram_lm.text.reading.phrases import context_row, one_token, phrase_tokens
from ngram_lm.text.reading.reader import Sentence, one_sentence
from ngram_lm.text.spans import PADDING, Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

if TYPE_CHECKING:
    from ngram_lm.scoring.follower_search import FollowerSearch

_FEW_FOLLOWERS = 256
_LARGEST_LOG10_WEIGHT = 100


class Followers(NamedTuple):
    words: U32
    probs: F64


class Context(NamedTuple):
    order: int  # Of its followers.
    weight: float  # The product of the back-off weights of the longer contexts.


class Predictor:
    """A state here is one row of nodes, as `stepping` describes it."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.tokenizer = storage, storage.description.tokenizer
        self.step = Binding(_step, storage.lookups)  # Takes a state, a word and the next state.
        reader = row_reader(context_row, self.tokenizer)
        self._follow = Binding(follow_phrase, storage.lookups, reader)
        self._prob = Binding(
            phrase_prob, storage.lookups, reader, partial(one_token, self.tokenizer)
        )
        self._advance = Binding(advance_within, storage.lookups)

    @property
    def prob_kernel(self) -> Binding | None:
        """The kernel that does all the work of `prob`, if there is one."""
        return self._prob

    def prob(self, word: str, context: Sentence) -> float:
        return self._prob.call(word, context)

    def empty_state(self) -> I64:
        return np.zeros(self.storage.order - 1, np.int64)

    def state_of(self, nodes: tuple[int, ...]) -> I64:
        return np.array(nodes + (0,) * (self.storage.order - 1 - len(nodes)), np.int64)

    def state_after(self, context: Sentence) -> I64:
        state = self.empty_state()
        self._follow.call(context, state)
        return state

    def start(self, count: int, bos: bool) -> States:
        count, state = whole_number(count, "count", 0), self.state_after(["<s>"] if bos else [])
        return States(np.tile(state, count), count, self.storage.checksum)

    def advance(self, states: States, words: Any) -> tuple[F64, States]:
        states.require_model(self.storage.checksum)
        ids, limit = self.ids(words, states.count)
        log10_probs, after = np.empty(states.count), np.empty(len(states.nodes), np.int64)
        if not self._advance.call(states.nodes, ids, limit, after, log10_probs):
            raise InputError(f"a word's id must be from 0 to {limit - 1:,}")
        if after.size and (is_marker := (ids == BOS) | (ids == EOS)).any():
            after.reshape(states.count, -1)[is_marker] = self.state_after(["<s>"])
        return log10_probs, States(after, states.count, states.checksum)

    def ids(self, words: Any, count: int) -> tuple[I64, int]:
        """One id for each of `count` states, and the number that they must be below."""
        if not (isinstance(words, np.ndarray) and words.dtype.kind in "iu"):
            words = (
                list(words)
                if np.iterable(words) and not isinstance(words, str | bytes)
                else [words] * count
            )
            if words and isinstance(words[0], str):
                ids = self._find(words)
                if unknown := np.flatnonzero(ids == UNK).tolist():
                    ids[unknown] = self._find(
                        [one_token(self.tokenizer, words[i]) for i in unknown]
                    )
                return _one_for_each(ids, count), SENTENCE_END
            if not all(isinstance(word, Integral) for word in words):
                raise InputError(
                    "the words must all be tokens (str), or all be ids (whole numbers)"
                )
        return _one_for_each(words, count), self._vocabulary_size

    def _find(self, tokens: list[str]) -> U32:
        row = one_sentence(tokens, Tokenizer("exact")).removesuffix(PADDING)
        return word_ids(self.storage.lookups, Spans.of(row))[:-1]

    @cached_property
    def _vocabulary_size(self) -> int:
        return len(self.storage.vocabulary)

    def contexts(self, state: I64) -> list[Context]:
        """From the longest to the empty one."""
        backoffs, log10_weight, found = log10_backoffs(self.storage.lookups, state), 0.0, []
        for length in range(len(state), 0, -1):
            if state.item(length - 1):
                found.append(Context(length + 1, self._as_probability(log10_weight)))
                log10_weight += backoffs.item(length - 1)
        return [*found, Context(1, self._as_probability(log10_weight))]

    def _as_probability(self, log10_value: float) -> float:
        if not log10_value <= _LARGEST_LOG10_WEIGHT:
            raise self.storage.damaged(f"a context has a back-off weight of 10^{log10_value:.0f}")
        return 10**log10_value

    def followers(self, state: I64, order: int) -> Followers:
        """The words that are listed after the state's context of `order - 1` words."""
        if order == 1:
            return self.unigrams
        if not self.storage.lists_followers:
            found = self._search(tuple(state[: order - 1].tolist()))
            return Followers(found.words, from_log10(found.log10_probs))
        lookups = cast(ListingLookups, self.storage.lookups)
        for room in (_FEW_FOLLOWERS, len(self.storage.vocabulary)):
            words, log10_probs = np.empty(room, np.uint32), np.empty(room)
            count = _list_followers(lookups, state, order, words, log10_probs)
            if count <= room:
                break
        return Followers(words[:count], from_log10(np.fmin(log10_probs[:count], 0)))

    @cached_property
    def _search(self) -> "FollowerSearch":
        from ngram_lm.scoring.follower_search import FollowerSearch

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

    def predict(self, context: Sentence, k: int, prefix: str) -> list[tuple[str, float]]:
        k = whole_number(k, "-k", 1)
        words, first = self.storage.vocabulary.words, 0
        probs = self.distribution(self.state_after(context))
        if prefix:  # Words are in order, so those with one prefix stand together.
            prefix = "".join(phrase_tokens(prefix, self.tokenizer))
            first = bisect_left(words, prefix, EOS + 1)
            last = bisect_right(words, prefix, first, key=lambda word: word[: len(prefix)])
            probs = probs[first:last]
        return [(words[first + i], probs.item(i)) for i in largest(probs, k).tolist() if probs[i]]


def _one_for_each(words: Any, count: int) -> I64:
    ids = np.ascontiguousarray(words, np.int64)
    if ids.shape != (count,):
        raise InputError(f"give one word, or a list with one for each of the {count:,} states")
    return ids


@brief_kernel
def _step(lookups: Lookups, /, state: I64, word: int, after: Out[I64]) -> tuple[float, int]:
    """Returns the log10 probability, and the order that matched."""
    log10_prob, order = step(lookups, -math.inf, state, word, after)
    return log10_prob, order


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
