"""What comes next: one word's probability, the whole distribution, and its top."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.arrays.largest import largest
from ngram_lm.arrays.logarithms import from_log10
from ngram_lm.errors import InputError, OptionError
from ngram_lm.kernels import F64, I64, U32, Out, bound, brief_kernel, kernel
from ngram_lm.kernels.instructions import borrow, give_back
from ngram_lm.querying.matching import NO_WORD
from ngram_lm.querying.scoring import word_ids
from ngram_lm.querying.sentence import CELLS_TO_READ, read_words
from ngram_lm.querying.states import States
from ngram_lm.querying.stepping import advance, log10_backoffs, step
from ngram_lm.reading.phrases import phrase_row, phrase_tokens
from ngram_lm.reading.reader import Sentence, one_sentence
from ngram_lm.storage.base import Storage
from ngram_lm.storage.lookups import Lookups
from ngram_lm.tasks.caching import cached_property
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK
from ngram_lm.text.spans import PADDING, Spans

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
        self.step = bound(_step, storage.lookups)  # Takes a state, a word and the next state.
        self._follow = bound(_follow, storage.lookups)

    def empty_state(self) -> I64:
        return np.zeros(self.storage.order - 1, np.int64)

    def state_after(self, context: Sentence) -> I64:
        state = self.empty_state()
        self._follow(phrase_row(context, self.tokenizer), False, state)
        return state

    def prob(self, word: str, context: Sentence) -> float:
        is_listed = self.storage.has_vocabulary and word in self.storage.vocabulary
        tokens = [word] if is_listed else phrase_tokens(word, self.tokenizer)
        if len(tokens) != 1:
            raise InputError(f"{word[:40]!r} is {len(tokens)} tokens, and prob() takes one")
        text = b"%s\n%s" % (tokens[0].encode(), phrase_row(context, self.tokenizer))
        return self._as_probability(self._follow(text, True, self.empty_state()))

    def start(self, count: int, bos: bool) -> States:
        state = self.state_after(["<s>"] if bos else [])
        return States(np.tile(state, (count, 1)), self.storage.checksum)

    def advance(self, states: States, words: Any) -> tuple[F64, States]:
        states.require_model(self.storage.checksum)
        log10_probs, after = advance(
            self.storage.lookups, states.nodes, self.ids(words, len(states))
        )
        return log10_probs, States(after, states.checksum)

    def ids(self, words: Any, count: int) -> U32:
        """One id for each of `count` states, from tokens or ids. A single one serves them all."""
        if isinstance(words, str):
            return self._ids_of_tokens([words]).repeat(count)
        if isinstance(words, Sequence | np.ndarray) and len(words) and isinstance(words[0], str):
            ids = self._ids_of_tokens(words)
        else:
            ids, size = np.asarray(words), len(self.storage.vocabulary)
            if ids.size and (ids.dtype.kind not in "iu" or not 0 <= ids.min() <= ids.max() < size):
                raise InputError(f"words must be tokens, or ids from 0 to {size - 1:,}")
        if ids.shape not in ((count,), ()):
            raise InputError(f"give one word, or one for each of the {count:,} states")
        return np.full(count, ids, np.uint32)

    def _ids_of_tokens(self, tokens: Iterable[str]) -> U32:
        row = one_sentence(list(tokens), self.tokenizer).removesuffix(PADDING)
        return word_ids(self.storage.lookups, Spans.of(row))[:-1]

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
        for room in (_FEW_FOLLOWERS, len(self.storage.vocabulary)):
            words, log10_probs = np.empty(room, np.uint32), np.empty(room)
            count = _list_followers(self.storage.lookups, state, order, words, log10_probs)
            if count <= room:
                break
        return Followers(words[:count], from_log10(np.fmin(log10_probs[:count], 0)))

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
        if k < 1:
            raise OptionError(f"-k must be at least 1, not {k}")
        words, first = self.storage.vocabulary.words, 0
        probs = self.distribution(self.state_after(context))
        if prefix:  # Words are in order, so those with one prefix stand together.
            prefix = "".join(phrase_tokens(prefix, self.tokenizer))
            first = bisect_left(words, prefix, EOS + 1)
            last = bisect_right(words, prefix, first, key=lambda word: word[: len(prefix)])
            probs = probs[first:last]
        return [(words[first + i], probs.item(i)) for i in largest(probs, k).tolist() if probs[i]]


@brief_kernel
def _step(lookups: Lookups, state: I64, word: int, after: Out[I64]) -> int:
    """Returns the order that matched."""
    return step(lookups, -math.inf, state, word, after).order


@brief_kernel
def _follow(lookups: Lookups, text: bytes, has_word: bool, state: Out[I64]) -> float:
    """Take the empty state through a phrase, then score any word whose line comes before it.

    `<s>` counts first and after `</s>`, and `</s>` last. Anywhere else they are the unknown word.
    """
    scratch = borrow(CELLS_TO_READ * len(text))
    ids = read_words(lookups, text, scratch).ids
    word, ids = np.int64(ids[0]) if has_word else NO_WORD, ids[2 * has_word : -1]
    for i in range(max(len(ids) - lookups.order + 1, 0), len(ids)):
        token = ids[i]
        if token >= SENTENCE_END or (token == BOS and (i == 0 or ids[i - 1] == EOS)):
            token, state[:] = BOS, 0
        elif token == BOS or (token == EOS and i + 1 < len(ids)):
            token = UNK
        step(lookups, -math.inf, state, np.int64(token), state)
    give_back(scratch)
    if not 0 <= word < SENTENCE_END or word == BOS:
        return -math.inf
    return step(lookups, -math.inf, state, word, state).log10_prob


@kernel
def _list_followers(
    lookups: Lookups, state: I64, order: int, words: Out[U32], log10_probs: Out[F64]
) -> int:
    return lookups.followers(state, order, words, log10_probs)


@kernel
def _list_unigrams(lookups: Lookups, log10_probs: Out[F64]) -> None:
    for word in range(len(log10_probs)):
        log10_prob = lookups.unigram_log10_prob(lookups.unigram(word))
        log10_probs[word] = log10_prob if log10_prob < 0 else 0.0
