"""Tells whether a word is among the likeliest ones, without a pass over the vocabulary.

The mass of the words above some probability is a sum over the contexts: each adds that of its
followers, and takes back what the shorter contexts gave to those same words.
"""

from bisect import bisect_right
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.logarithms import from_log10
from ngram_lm.runtime.kernels import F64, I64
from ngram_lm.scoring.backoff.followers import Context, FollowerLists
from ngram_lm.scoring.stepper import Stepper, advance
from ngram_lm.text.lexicon import BOS

_ROUNDING = 1e-9


class _Tail(NamedTuple):
    """Some probabilities in rising order, and the sum of those from each one on."""

    probs: "memoryview[float]"
    sums: "memoryview[float]"

    @classmethod
    def of(cls, probs: F64) -> "_Tail":
        probs, sums = np.sort(probs), np.zeros(len(probs) + 1)
        np.add.accumulate(probs[::-1], out=sums[-2::-1])
        return cls(probs.data, sums.data)  # type: ignore[arg-type]


class Nucleus:
    """Like sampling, it leaves out `<unk>` and `<s>`."""

    def __init__(self, lists: FollowerLists, stepper: Stepper) -> None:
        self._tails = lru_cache(1 << 13)(partial(_tails, lists, stepper))

    def holds(self, state: I64, contexts: list[Context], prob: float, top_p: float) -> bool | None:
        """For a word of this probability. None if that depends on the order of tied words."""
        nodes, total, likelier, as_likely = state.tolist(), 0.0, 0.0, 0.0
        high, low = prob * (1 + _ROUNDING), prob * (1 - _ROUNDING)
        for context, shorter in zip(contexts, [*contexts[1:], Context(0, 0.0)]):
            listed, lower = self._tails(tuple(nodes[: context.order - 1]))
            for (probs, sums), weight, sign in (
                (listed, context.weight, 1),
                (lower, shorter.weight, -1),
            ):
                if weight:
                    total += sign * weight * sums[0]
                    likelier += sign * weight * sums[bisect_right(probs, high / weight)]
                    as_likely += sign * weight * sums[bisect_right(probs, low / weight)]
        if as_likely - prob < top_p * total - _ROUNDING:
            return True
        return False if likelier > top_p * total + _ROUNDING else None


def _tails(lists: FollowerLists, stepper: Stepper, nodes: tuple[int, ...]) -> tuple[_Tail, _Tail]:
    """Of a context's followers: their probabilities after it, and after the next shorter one."""
    state = lists.state_of(nodes)
    words, probs = lists.followers(state, len(nodes) + 1)
    skipped = bisect_right(words[:2].tolist(), BOS)
    if not nodes:
        return _Tail.of(probs[skipped:]), _Tail.of(probs[:0])
    shorter = lists.state_of(nodes[:-1])[None].repeat(len(words) - skipped, axis=0)
    lower, _ = advance(stepper, shorter, words[skipped:])
    return _Tail.of(probs[skipped:]), _Tail.of(from_log10(lower))
