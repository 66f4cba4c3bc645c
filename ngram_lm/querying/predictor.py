"""What comes next: one word's probability, the whole distribution, and its top."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from ngram_lm.arrays.largest import largest
from ngram_lm.arrays.logarithms import from_log10
from ngram_lm.errors import InputError, OptionError
from ngram_lm.kernels import F64, I64, U32, bound
from ngram_lm.querying.matching import NO_WORD
from ngram_lm.querying.states import CONTEXTS, LENGTH, advance, follow, new_state
from ngram_lm.reading.phrases import phrase_row, phrase_tokens
from ngram_lm.reading.reader import Sentence
from ngram_lm.storage.fast.nodes import BACKOFF, INNER_CELLS, START
from ngram_lm.storage.nglm import Image
from ngram_lm.tasks.caching import cached_property
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.tokenizing.tokenizer import Tokenizer
from ngram_lm.trie.tables import TableLevel


class Predictor:
    def __init__(self, image: Image, tokenizer: Tokenizer) -> None:
        self.image, self.tokenizer = image, tokenizer
        self.vocabulary = image.tables.vocabulary
        self.advance = bound(advance, image.cells, image.layout, -math.inf)
        words = self.vocabulary
        self._follow = bound(follow, image.cells, image.layout, words.table, words.spelling)

    def state_after(self, context: Sentence) -> I64:
        state = new_state()
        self._follow(phrase_row(context, self.tokenizer), NO_WORD, state)
        return state

    def prob(self, word: str, context: Sentence) -> float:
        if (word_id := self.vocabulary.id_of.get(word)) is None:
            tokens = phrase_tokens(word, self.tokenizer)
            if len(tokens) != 1:
                raise InputError(f"{word[:40]!r} is {len(tokens)} tokens, and prob() takes one")
            word_id = self.vocabulary.id_of.get(tokens[0], UNK)
        log10_prob = self._follow(phrase_row(context, self.tokenizer), word_id, new_state())
        return 0.0 if word_id == BOS else 10**log10_prob

    def runs(self, state: I64) -> Iterator[tuple[int, int, int, float]]:
        """From the longest context to none: the order, the followers, and the weight above them."""
        cells, weight = self.image.cells, 1.0
        contexts = state[CONTEXTS : CONTEXTS + state[LENGTH]].tolist()
        for order, node in reversed(list(enumerate(contexts, 2))):
            if node:
                first, last = cells.item(node + START), cells.item(node + INNER_CELLS + START)
                yield order, first, last, weight
                weight *= 10 ** self._values.item(node + BACKOFF)
        yield 1, 0, len(self.vocabulary), weight

    @cached_property
    def _values(self) -> np.ndarray:
        return self.image.cells.view(np.float32)

    @cached_property
    def _unigrams(self) -> F64:
        return followers(self.image.tables.levels[0], 0, len(self.vocabulary))[1]

    def distribution(self, state: I64) -> F64:
        *longer, (_, _, _, weight) = self.runs(state)
        probs = self._unigrams * weight
        for order, first, last, weight in reversed(longer):
            words, listed = followers(self.image.tables.levels[order - 1], first, last)
            probs.put(words, listed * weight)
        probs[BOS] = 0
        return probs

    def predict(self, context: Sentence, k: int, prefix: str) -> list[tuple[str, float]]:
        if k < 1:
            raise OptionError(f"-k must be at least 1, not {k}")
        probs = self.distribution(self.state_after(context))
        words, first = self.vocabulary.words, 0
        if prefix:  # Words are in order, so those with one prefix stand together.
            prefix = "".join(phrase_tokens(prefix, self.tokenizer))
            first = bisect_left(words, prefix, EOS + 1)
            last = bisect_right(words, prefix, first, key=lambda word: word[: len(prefix)])
            probs = probs[first:last]
        return [(words[first + i], probs.item(i)) for i in largest(probs, k).tolist() if probs[i]]


def followers(level: TableLevel, first: int, last: int) -> tuple[U32, F64]:
    return level.words[first:last], from_log10(level.log10_probs[first:last])
