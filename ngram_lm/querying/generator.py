"""Samples sentences from the full smoothed distribution."""

import math
import random
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate

import numpy as np

from ngram_lm.arrays.largest import is_among_largest, largest
from ngram_lm.errors import OptionError
from ngram_lm.kernels import F64, I64
from ngram_lm.querying.predictor import Predictor, followers
from ngram_lm.querying.states import MATCHED, new_state
from ngram_lm.reading.phrases import phrase_tokens
from ngram_lm.reading.reader import Sentence
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.trie.tables import TableLevel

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
        self.predictor, self.levels = predictor, predictor.image.tables.levels
        self._cumulative = lru_cache(1 << 13)(partial(_running_sums, self.levels))

    def generate(self, prompt: Sentence, sampling: Sampling, limit: int, rng: random.Random) -> str:
        if isinstance(prompt, str):
            prompt = "<s> " + prompt.lstrip().removeprefix("<s>")
        elif not prompt or prompt[0] != "<s>":
            prompt = ["<s>", *prompt]
        tokens = phrase_tokens(prompt, self.predictor.tokenizer)
        state, after = self.predictor.state_after(tokens), new_state()
        is_plain = sampling == Sampling()
        tokens = [token for token in tokens if token not in ("<s>", "</s>")]
        for _ in range(limit):
            word = self._draw_quickly(state, after, rng) if is_plain else None
            if word is None:
                word = self._draw(state, sampling, rng)
                self.predictor.advance(state, word, after)
            if word == EOS:
                break
            tokens.append(self.predictor.vocabulary.words[word])
            state, after = after, state
        return self.predictor.tokenizer.join(tokens)

    def _draw(self, state: I64, sampling: Sampling, rng: random.Random) -> int:
        probs = self.predictor.distribution(state)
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
        runs = list(self.predictor.runs(state))
        sums = [self._cumulative(*run[:3]) for run in runs]
        masses = list(accumulate(run[3] * each.item(-1) for run, each in zip(runs, sums)))
        for _ in range(_TRIES if 0 < masses[-1] < math.inf else 0):
            chosen = bisect_right(masses, rng.random() * masses[-1])
            order, first = runs[chosen][:2]
            rank = _pick(sums[chosen], rng) - 1
            word = self.levels[order - 1].words[:].item(first + rank)
            self.predictor.advance(state, word, after)
            if after[MATCHED] == order:
                return int(word)
        return None


def _running_sums(levels: list[TableLevel], order: int, first: int, last: int) -> F64:
    """Of some followers' probabilities, from 0. `<unk>` and `<s>` have no share."""
    words, probs = followers(levels[order - 1], first, last)
    sums = np.zeros(len(probs) + 1)
    skipped = bisect_right(words[:2].tolist(), BOS)
    np.add.accumulate(probs[skipped:], out=sums[skipped + 1 :])
    return sums


def _pick(cumulative: F64, rng: random.Random) -> int:
    return int(cumulative.searchsorted(rng.random() * cumulative.item(-1), "right"))
