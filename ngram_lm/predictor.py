"""What comes next: one word's probability, the whole distribution, its top, and samples from it."""

import math
import random
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import accumulate

import numpy as np

from ngram_lm.errors import InputError, OptionError
from ngram_lm.formats.nglm import Image
from ngram_lm.runtime.kernels import F64, I64, U32, unchecked
from ngram_lm.scoring.states import CONTEXTS, LENGTH, MATCHED, advance, new_state
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.phrases import phrase_tokens
from ngram_lm.text.reader import Sentence
from ngram_lm.text.tokenizer import Tokenizer
from ngram_lm.trie.packed import BACKOFF, INNER_CELLS, START
from ngram_lm.trie.tables import TableLevel

_LN_10 = math.log(10)
_TRIES = 100


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise OptionError(f"--temperature must be 0 or more, not {self.temperature}")
        if self.top_k is not None and self.top_k < 1:
            raise OptionError(f"--top-k must be at least 1, not {self.top_k}")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise OptionError(f"--top-p must be above 0 and at most 1, not {self.top_p}")

    def reshape(self, probs: F64) -> tuple[I64, F64]:
        """The words that may be drawn and their weights: temperature, then top-k, then top-p."""
        k = self.top_k if self.temperature else 1
        words = np.arange(len(probs)) if k is None else top(probs, k)
        weights = probs[words] / probs.max()
        if self.temperature not in (0, 1):
            weights **= 1 / self.temperature
        if self.top_p is not None:
            # Words this light cannot be in the nucleus, which spares sorting most of them.
            total = weights.sum()
            heavy = np.flatnonzero(weights >= (1 - self.top_p) * total / len(weights))
            mass = np.cumsum(np.sort(weights[heavy])[::-1])
            nucleus = heavy[
                top(weights[heavy], int(np.searchsorted(mass, self.top_p * total)) + 1, False)
            ]
            words, weights = words[nucleus], weights[nucleus]
        return words, weights


def top(values: F64, k: int, in_order: bool = True) -> I64:
    """The indices of the k largest values. Ties go to the lower index."""
    chosen = np.arange(len(values))
    if 0 < k < len(values):
        least = np.partition(values, -k)[-k]
        above = np.flatnonzero(values > least)
        chosen = np.concatenate([above, np.flatnonzero(values == least)[: k - len(above)]])
    return chosen[np.argsort(-values[chosen], kind="stable")][:k] if in_order else chosen


class Predictor:
    def __init__(self, image: Image, tokenizer: Tokenizer) -> None:
        self.image, self.tokenizer = image, tokenizer
        self.vocabulary = image.tables.vocabulary
        self._cumulative = lru_cache(1 << 13)(partial(_running_sums, image.tables.levels))
        self._advance = partial(unchecked(advance), image.cells, image.layout, -math.inf)

    def state_after(self, tokens: list[str]) -> I64:
        state, id_of = new_state(), self.vocabulary.id_of
        for i in range(max(len(tokens) - self.image.tables.order + 1, 0), len(tokens)):
            word = id_of.get(tokens[i], UNK)
            if word == BOS and (i == 0 or tokens[i - 1] == "</s>"):
                state[LENGTH] = 0
            elif word == BOS or (word == EOS and i + 1 < len(tokens)):
                word = UNK
            self._advance(state, word, state)
        return state

    def prob(self, word: str, context: Sentence) -> float:
        if word not in self.vocabulary.id_of:
            tokens = phrase_tokens(word, self.tokenizer)
            if len(tokens) != 1:
                raise InputError(f"{word[:40]!r} is {len(tokens)} tokens, and prob() takes one")
            word = tokens[0]
        state = self.state_after(phrase_tokens(context, self.tokenizer))
        word_id = self.vocabulary.id_of.get(word, UNK)
        return 0.0 if word_id == BOS else 10 ** self._advance(state, word_id, state)

    def _runs(self, state: I64) -> Iterator[tuple[int, int, int, float]]:
        """From the longest context to none: the order, the followers, and the weight above them."""
        cells, weight = self.image.cells, 1.0
        contexts = state[CONTEXTS : CONTEXTS + state[LENGTH]].tolist()
        for order, node in reversed(list(enumerate(contexts, 2))):
            if node:
                yield (
                    order,
                    cells.item(node + START),
                    cells.item(node + INNER_CELLS + START),
                    weight,
                )
                weight *= 10 ** self._values.item(node + BACKOFF)
        yield 1, 0, len(self.vocabulary), weight

    @cached_property
    def _values(self) -> np.ndarray:
        return self.image.cells.view(np.float32)

    @cached_property
    def _unigrams(self) -> F64:
        return _followers(self.image.tables.levels[0], 0, len(self.vocabulary))[1]

    def distribution(self, state: I64) -> F64:
        *longer, (_, _, _, weight) = self._runs(state)
        probs = self._unigrams * weight
        for order, first, last, weight in reversed(longer):
            words, listed = _followers(self.image.tables.levels[order - 1], first, last)
            probs.put(words, listed * weight)
        probs[BOS] = 0
        return probs

    def predict(self, context: Sentence, k: int, prefix: str) -> list[tuple[str, float]]:
        if k < 1:
            raise OptionError(f"-k must be at least 1, not {k}")
        probs = self.distribution(self.state_after(phrase_tokens(context, self.tokenizer)))
        words, first = self.vocabulary.words, 0
        if prefix:  # Words are in order, so those with one prefix stand together.
            prefix = "".join(phrase_tokens(prefix, self.tokenizer))
            first = bisect_left(words, prefix, EOS + 1)
            probs = probs[
                first : bisect_right(words, prefix, first, key=lambda w: w[: len(prefix)])
            ]
        return [(words[first + i], probs.item(i)) for i in top(probs, k).tolist() if probs[i]]

    def generate(self, prompt: Sentence, sampling: Sampling, limit: int, rng: random.Random) -> str:
        prompt = (
            f"<s> {prompt.lstrip().removeprefix('<s>')}"
            if isinstance(prompt, str)
            else ["<s>", *prompt]
        )
        tokens = phrase_tokens(prompt, self.tokenizer)
        state, after, is_plain = self.state_after(tokens), new_state(), sampling == Sampling()
        tokens = [token for token in tokens if token not in ("<s>", "</s>")]
        for _ in range(limit):
            word = self._draw_quickly(state, after, rng) if is_plain else None
            if word is None:
                word = self._draw(state, sampling, rng)
                self._advance(state, word, after)
            if word == EOS:
                break
            tokens.append(self.vocabulary.words[word])
            state, after = after, state
        return self.tokenizer.join(tokens)

    def _draw(self, state: I64, sampling: Sampling, rng: random.Random) -> int:
        probs = self.distribution(state)
        probs[UNK] = 0
        if not probs.any():
            return EOS
        words, weights = sampling.reshape(probs)
        return words.item(_pick(np.cumsum(weights), rng))

    def _draw_quickly(self, state: I64, after: I64, rng: random.Random) -> int | None:
        """An exact sample that does not touch the whole vocabulary; None if it is slow to come.

        Draw an order by the mass that it lists, and a follower there. The word stands unless a
        longer context lists it too, for then it has its chance at that order.
        """
        runs = list(self._runs(state))
        sums = [self._cumulative(*run[:3]) for run in runs]
        masses = list(accumulate(run[3] * each.item(-1) for run, each in zip(runs, sums)))
        for _ in range(_TRIES if 0 < masses[-1] < math.inf else 0):
            chosen = bisect_right(masses, rng.random() * masses[-1])
            order, first = runs[chosen][:2]
            rank = _pick(sums[chosen], rng) - 1
            word = self.image.tables.levels[order - 1].words[:].item(first + rank)
            self._advance(state, word, after)
            if after[MATCHED] == order:
                return int(word)
        return None


def _followers(level: TableLevel, first: int, last: int) -> tuple[U32, F64]:
    log10_probs = level.log10_probs[first:last].astype(np.float64)
    return level.words[first:last], np.exp(_LN_10 * log10_probs)


def _running_sums(levels: list[TableLevel], order: int, first: int, last: int) -> F64:
    """Of some followers' probabilities, from 0. `<unk>` and `<s>` have no share."""
    words, probs = _followers(levels[order - 1], first, last)
    sums = np.zeros(len(probs) + 1)
    skipped = bisect_right(words[:2].tolist(), BOS)
    np.add.accumulate(probs[skipped:], out=sums[skipped + 1 :])
    return sums


def _pick(cumulative: F64, rng: random.Random) -> int:
    return int(cumulative.searchsorted(rng.random() * cumulative.item(-1), "right"))
