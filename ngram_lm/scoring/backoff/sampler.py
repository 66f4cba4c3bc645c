"""Samples from a back-off model, mostly without a pass over the vocabulary."""

import math
import random
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import accumulate

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Binding, Out, brief_kernel
from ngram_lm.scoring.backoff.followers import FollowerLists
from ngram_lm.scoring.backoff.nucleus import Nucleus
from ngram_lm.scoring.sampling import Sampling, pick
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.text.lexicon import BOS

_TRIES = 100


class Sampler:
    def __init__(self, lists: FollowerLists, stepper: Stepper) -> None:
        self._lists, self._step = lists, Binding(_step, stepper).call
        self._running_sums = lru_cache(1 << 13)(partial(_running_sums, lists))
        self._nucleus = Nucleus(lists, stepper)

    def words_after(self, state: I64, sampling: Sampling, rng: random.Random) -> Iterator[int]:
        after, is_plain = state.copy(), sampling == Sampling(top_p=sampling.top_p)
        while True:
            word = self._draw_quickly(state, after, sampling, rng) if is_plain else None
            if word is None:
                word = sampling.draw(self._lists.distribution(state), rng)
                self._step(state, word, after)
            yield word
            state, after = after, state

    def _draw_quickly(
        self, state: I64, after: I64, sampling: Sampling, rng: random.Random
    ) -> int | None:
        """An exact sample that does not touch the whole vocabulary; None if it is slow to come.

        Draw an order by the mass that it lists, and a follower there. The word stands unless a
        longer context lists it too, for then it has its chance at that order. With top-p it
        must also be in the nucleus.
        """
        contexts, nodes = self._lists.contexts(state), state.tolist()
        lists = [self._running_sums(tuple(nodes[: order - 1])) for order, _ in contexts]
        masses = list(accumulate(x.weight * sums.item(-1) for x, (_, sums) in zip(contexts, lists)))
        for _ in range(_TRIES if 0 < masses[-1] < math.inf else 0):
            chosen = bisect_right(masses, rng.random() * masses[-1])
            words, sums = lists[chosen]
            word = words.item(pick(sums, rng) - 1)
            log10_prob, order = self._step(state, word, after)
            if order != contexts[chosen].order:
                continue
            if sampling.top_p is None:
                return int(word)
            verdict = self._nucleus.holds(state, contexts, 10**log10_prob, sampling.top_p)
            if verdict is None:
                verdict = word in sampling.candidates(self._lists.distribution(state))[0]
            if verdict:
                return int(word)
        return None


def _running_sums(lists: FollowerLists, nodes: tuple[int, ...]) -> tuple[U32, F64]:
    """A context's followers, and the sums of their probabilities from 0, less `<unk>` and `<s>`."""
    words, probs = lists.followers(lists.state_of(nodes), len(nodes) + 1)
    sums = np.zeros(len(probs) + 1)
    skipped = bisect_right(words[:2].tolist(), BOS)
    np.add.accumulate(probs[skipped:], out=sums[skipped + 1 :])
    return words.copy(), sums


@brief_kernel
def _step(stepper: Stepper, /, state: I64, word: int, after: Out[I64]) -> tuple[float, int]:
    """Returns the log10 probability, and the order that matched."""
    log10_prob, order = stepper.step(state, word, after)
    return log10_prob, order
