"""What comes next, in users' words: a word's probability, the likeliest words, and states."""

import random
from bisect import bisect_left, bisect_right
from functools import partial
from itertools import islice, takewhile
from numbers import Integral
from typing import Any

import numpy as np

from ngram_lm.errors import InputError, option, whole_number
from ngram_lm.runtime.arrays.largest import largest
from ngram_lm.runtime.kernels import F64, I64, U32, Binding, Out, kernel
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.characters import row_reader
from ngram_lm.scoring.compiled import TokenRun
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.phrases import PhraseReader, context_tokens, phrase_prob
from ngram_lm.scoring.sampling import Sampling
from ngram_lm.scoring.states import States
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK
from ngram_lm.text.reading.phrases import context_row, one_token, phrase_tokens
from ngram_lm.text.reading.reader import Sentence, one_sentence
from ngram_lm.text.spans import PADDING, Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_TILE = 256  # Words at a time.


class Predictor:
    def __init__(self, model: LanguageModel) -> None:
        self.model, self.storage = model, model.storage
        self.tokenizer = tokenizer = model.storage.description.tokenizer
        rows = row_reader(context_row, tokenizer)
        reader = PhraseReader(model.compiled, rows, model.rules, self.storage.has_cache)
        self.prob = Binding(phrase_prob, reader, partial(one_token, tokenizer))
        self._context_tokens = Binding(context_tokens, reader)

    def context(self, phrase: Sentence) -> TokenRun:
        ids, marks = self._context_tokens.call(phrase)
        tokens = np.frombuffer(ids, np.uint32)
        return TokenRun(tokens, np.frombuffer(marks, np.uint8), len(tokens) - 1, self.model.rules)

    def distribution(self, context: Sentence) -> F64:
        return self.model.distribution(self.context(context))

    def predict(
        self, context: Sentence, k: int, prefix: str, markers: bool
    ) -> list[tuple[str, float]]:
        k = whole_number(k, "-k", 1)
        words, probs = self.storage.vocabulary.words, self.distribution(context)
        first, last = 0 if markers else EOS + 1, len(words)
        if prefix:  # Words are in order, so those with one prefix stand together.
            prefix = "".join(phrase_tokens(prefix, self.tokenizer))
            first = bisect_left(words, prefix, EOS + 1)
            last = bisect_right(words, prefix, first, key=lambda word: word[: len(prefix)])
        probs = probs[first:last]
        return [(words[first + i], probs.item(i)) for i in largest(probs, k).tolist() if probs[i]]

    def generate(
        self, prompt: Sentence, sampling: Sampling, count: int, max_tokens: int, seed: int | None
    ) -> list[str]:
        rng = random.Random(None if seed is None else whole_number(seed, option("seed")))
        limit, words = (
            whole_number(max_tokens, option("max_tokens"), 0),
            self.storage.vocabulary.words,
        )
        tokens = phrase_tokens(_opened(prompt), self.tokenizer)
        context, tokens = self.context(tokens), [x for x in tokens if x not in ("<s>", "</s>")]

        def sentence() -> str:
            drawn = takewhile(EOS.__ne__, islice(self.model.samples(context, sampling, rng), limit))
            return self.tokenizer.join([*tokens, *map(words.__getitem__, drawn)])

        return [sentence() for _ in range(whole_number(count, option("sentences"), 0))]

    def start(self, count: int, bos: bool, context: Sentence) -> States:
        count = whole_number(count, "count", 0)
        state = self.model.state_after(self.context(_opened(context) if bos else context))
        return States(np.tile(state, count), count, self.storage.checksum)

    def advance(self, states: States, words: Any) -> tuple[F64, States]:
        states.require_model(self.storage.checksum)
        (ids, limit), nodes = self._ids(words, states.count), states.nodes
        if states.count == 1 and len(ids) != 1:
            nodes = np.tile(nodes, len(ids))
        log10_probs, after = np.empty(len(ids)), np.empty(len(nodes), np.int64)
        if not self._advance.call(nodes, ids, limit, after, log10_probs):
            raise InputError(f"a word's id must be from 0 to {limit - 1:,}")
        return log10_probs, States(after, len(ids), states.checksum)

    @cached_property
    def _advance(self) -> Binding:
        return Binding(_advance_within, self.model.stepper, self.model.start())

    def _ids(self, words: Any, count: int) -> tuple[I64, int]:
        """The ids for `count` states, and the number that they must be below."""
        if not (isinstance(words, np.ndarray) and words.dtype.kind in "iu"):
            words = (
                list(words)
                if np.iterable(words) and not isinstance(words, str | bytes)
                else [words] * count
            )
            if words and isinstance(words[0], str):
                ids = self._find(words)
                unknown = np.flatnonzero(ids == UNK).tolist()
                tokens = [one_token(self.tokenizer, words[i]) for i in unknown]
                if tokens != [words[i] for i in unknown]:
                    ids[unknown] = self._find(tokens)
                return _one_for_each(ids, count), SENTENCE_END
            if not all(isinstance(word, Integral) for word in words):
                raise InputError(
                    "the words must all be tokens (str), or all be ids (whole numbers)"
                )
        return _one_for_each(words, count), self._vocabulary_size

    def _find(self, tokens: list[str]) -> U32:
        row = one_sentence(tokens, Tokenizer("exact")).removesuffix(PADDING)
        return self.model.word_ids(Spans.of(row))[:-1]

    @cached_property
    def _vocabulary_size(self) -> int:
        return len(self.storage.vocabulary)


def _opened(phrase: Sentence) -> Sentence:
    """With `<s>` before it."""
    if isinstance(phrase, str):
        return "<s> " + phrase.lstrip().removeprefix("<s>")
    return phrase if len(phrase) and phrase[0] == "<s>" else ["<s>", *phrase]


def _one_for_each(words: Any, count: int) -> I64:
    """A single state takes any number of words."""
    ids = np.ascontiguousarray(words, np.int64)
    if ids.ndim != 1 or count not in (1, len(ids)):
        raise InputError(f"give one word, or a list with one for each of the {count:,} states")
    return ids


@kernel
def _advance_within(
    stepper: Stepper,
    start: I64,
    /,
    states: I64,
    words: I64,
    limit: int,
    after: Out[I64],
    log10_probs: Out[F64],
) -> bool:
    """A marker leads to `start`. Stops, and returns False, at an id that is not below `limit`."""
    cells, width = on_stack(_TILE).view(np.uint32), stepper.width
    for first in range(0, len(words), _TILE):
        tile = cells[: min(len(words) - first, _TILE)]
        for i in range(len(tile)):
            if not 0 <= words[first + i] < limit:
                return False
            tile[i] = words[first + i]
        stepper.advance(states[first * width :], tile, after[first * width :], log10_probs[first:])
        for i in range(len(tile)):
            for cell in range(width if (tile[i] == BOS) | (tile[i] == EOS) else 0):
                after[(first + i) * width + cell] = start[cell]
    return True
