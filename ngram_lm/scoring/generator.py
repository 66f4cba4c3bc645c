"""Samples sentences from the full smoothed distribution."""

import math
import random
import sys
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate, islice

import numpy as np

from ngram_lm.errors import OptionError, real_number, whole_number
from ngram_lm.runtime.arrays.largest import is_among_largest, largest
from ngram_lm.runtime.kernels import F64, I64, U32
from ngram_lm.scoring.nucleus import Nucleus
from ngram_lm.scoring.predictor import Predictor
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.phrases import phrase_tokens
from ngram_lm.text.reading.reader import Sentence

_TRIES = 100


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        real_number(self.temperature, "--temperature", 0, sys.float_info.max)
        if self.top_k is not None:
            object.__setattr__(self, "top_k", whole_number(self.top_k, "--top-k", 1))
        if self.top_p is not None and not real_number(self.top_p, "--top-p", 0, 1):
            raise OptionError("--top-p must be above 0")

    def reshape(self, probs: F64) -> tuple[I64, F64]:
        """The words that may be drawn and their weights: temperature, then top-k, then top-p."""
        k = self.top_k if self.temperature else 1
        words = np.arange(len(probs)) if k is None else largest(probs, k)
        weights = probs[words] / probs.max()
        if self.temperature not in (0, 1):
            weights **= 1 / self.temperature
        if self.top_p is not None:
            # Words this light cannot be in the nucleus, which spares sorting most of them.
            total = weights.sum()
            heavy = np.flatnonzero(weights >= (1 - self.top_p) * total / len(weights))
            mass = np.cumsum(np.sort(weights[heavy])[::-1])
            size = int(np.searchsorted(mass, self.top_p * total)) + 1
            nucleus = heavy[is_among_largest(weights[heavy], size)]
            words, weights = words[nucleus], weights[nucleus]
        return words, weights


class Generator:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.words = predictor, predictor.storage.vocabulary.words
        self._running_sums = lru_cache(1 << 13)(partial(_running_sums, predictor))
        self._nucleus = Nucleus(predictor)

    def sample(
        self, prompt: Sentence, sampling: Sampling, count: int, max_tokens: int, seed: int | None
    ) -> list[str]:
        rng = random.Random(None if seed is None else whole_number(seed, "--seed"))
        limit, count = (
            whole_number(max_tokens, "--max-tokens", 0),
            whole_number(count, "--sentences", 0),
        )
        return [self._sentence(prompt, sampling, limit, rng) for _ in range(count)]

    def _sentence(
        self, prompt: Sentence, sampling: Sampling, limit: int, rng: random.Random
    ) -> str:
        if isinstance(prompt, str):
            prompt = "<s> " + prompt.lstrip().removeprefix("<s>")
        elif not len(prompt) or prompt[0] != "<s>":
            prompt = ["<s>", *prompt]
        tokens = phrase_tokens(prompt, self.predictor.tokenizer)
        words = self._words_after(self.predictor.state_after(tokens), sampling, rng)
        tokens = [token for token in tokens if token not in ("<s>", "</s>")]
        for word in islice(words, limit):
            if word == EOS:
                break
            tokens.append(self.words[word])
        return self.predictor.tokenizer.join(tokens)

    def _words_after(self, state: I64, sampling: Sampling, rng: random.Random) -> Iterator[int]:
        after, is_plain = self.predictor.empty_state(), sampling == Sampling(top_p=sampling.top_p)
        while True:
            word = self._draw_quickly(state, after, sampling, rng) if is_plain else None
            if word is None:
                word = self._draw(state, sampling, rng)
                self.predictor.step.call(state, word, after)
            yield word
            state, after = after, state

    def _draw(self, state: I64, sampling: Sampling, rng: random.Random) -> int:
        words, weights = self._candidates(state, sampling)
        return words.item(_pick(np.cumsum(weights), rng))

    def _candidates(self, state: I64, sampling: Sampling) -> tuple[I64, F64]:
        probs = self.predictor.distribution(state)
        probs[UNK] = 0
        return sampling.reshape(probs) if probs.any() else (np.array([EOS]), np.ones(1))

    def _draw_quickly(
        self, state: I64, after: I64, sampling: Sampling, rng: random.Random
    ) -> int | None:
        """An exact sample that does not touch the whole vocabulary; None if it is slow to come.

        Draw an order by the mass that it lists, and a follower there. The word stands unless a
        longer context lists it too, for then it has its chance at that order. With top-p it
        must also be in the nucleus.
        """
        contexts, nodes = self.predictor.contexts(state), state.tolist()
        lists = [self._running_sums(tuple(nodes[: order - 1])) for order, _ in contexts]
        masses = list(accumulate(x.weight * sums.item(-1) for x, (_, sums) in zip(contexts, lists)))
        for _ in range(_TRIES if 0 < masses[-1] < math.inf else 0):
            chosen = bisect_right(masses, rng.random() * masses[-1])
            words, sums = lists[chosen]
            word = words.item(_pick(sums, rng) - 1)
            log10_prob, order = self.predictor.step.call(state, word, after)
            if order != contexts[chosen].order:
                continue
            if sampling.top_p is None:
                return int(word)
            verdict = self._nucleus.holds(state, contexts, 10**log10_prob, sampling.top_p)
            if verdict or (verdict is None and word in self._candidates(state, sampling)[0]):
                return int(word)
        return None


def _running_sums(predictor: Predictor, nodes: tuple[int, ...]) -> tuple[U32, F64]:
    """A context's followers, and the sums of their probabilities from 0, less `<unk>` and `<s>`."""
    words, probs = predictor.followers(predictor.state_of(nodes), len(nodes) + 1)
    sums = np.zeros(len(probs) + 1)
    skipped = bisect_right(words[:2].tolist(), BOS)
    np.add.accumulate(probs[skipped:], out=sums[skipped + 1 :])
    return words.copy(), sums


def _pick(cumulative: F64, rng: random.Random) -> int:
    return int(cumulative.searchsorted(rng.random() * cumulative.item(-1), "right"))
