"""Any model that has states, as a compiled loop sees it when it goes word by word.

A state is a row of int64 cells. States with the same cells give the same scores to whatever
follows, and all zeros is the state with no context.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Address, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import invoke, on_stack
from ngram_lm.scoring.compiled import Scores, TokenRun
from ngram_lm.text.lexicon import BOS

_TILE = 256  # States at a time.
_TRACED = 1 << 16  # Tokens at a time.


class Match(NamedTuple):
    log10_prob: float
    order: Any


class Stepper(NamedTuple):
    # Of a callee that takes `states`, `words`, `floor`, `after` and `Scores`.
    address: Address
    width: int  # Cells in a state.
    floor: float = -math.inf  # A listed log10 value counts as at least this.

    @routine
    def advance(self, states: I64, words: U32, after: I64, log10_probs: F64) -> None:
        """Each state takes its word. The states lie end to end, and `after` is other memory."""
        orders = on_stack(_TILE).view(np.uint32)
        for start in range(0, len(words), _TILE):
            first, tile = start * self.width, words[start : start + _TILE]
            scores = Scores(log10_probs[start:], orders, log10_probs[:0])
            arguments = states[first:], tile, self.floor, after[first:], scores
            invoke(self.address.code, self.address.bound, arguments)

    @routine
    def step(self, state: I64, word: Any, after: I64) -> Match:
        """The same for one state."""
        cells = on_stack(2)
        integers, log10_probs = cells[:1].view(np.uint32), cells[1:].view(np.float64)
        integers[0], scores = word, Scores(log10_probs, integers[1:], log10_probs[:0])
        arguments = state, integers[:1], self.floor, after, scores
        invoke(self.address.code, self.address.bound, arguments)
        return Match(log10_probs[0], np.int64(integers[1]))


def advance(stepper: Stepper, states: I64, words: U32) -> tuple[F64, I64]:
    """log10 p(word | state) for each row of `states`, and the rows after those words."""
    log10_probs, after = np.empty(len(words)), np.empty(states.shape, np.int64)
    _advance(stepper, states.ravel(), words, after.ravel(), log10_probs)
    return log10_probs, after


@kernel
def _advance(
    stepper: Stepper, states: I64, words: U32, after: Out[I64], log10_probs: Out[F64]
) -> None:
    stepper.advance(states, words, after, log10_probs)


def states_before(stepper: Stepper, run: TokenRun) -> Iterator[I64]:
    """The state from which each token is predicted, history included, in blocks of rows."""
    state = np.zeros(stepper.width, np.int64)
    for start in range(0, len(run.tokens), _TRACED):
        block = run.tokens[start : start + _TRACED]
        states = np.empty((len(block), len(state)), np.int64)
        _trace(stepper, block, run.rules.no_context, state, states.ravel())
        yield states


@kernel
def _trace(
    stepper: Stepper, tokens: U32, no_context: int, state: Out[I64], states: Out[I64]
) -> None:
    for i, token in enumerate(tokens):
        before = states[i * len(state) :]
        for cell in range(len(state)):
            before[cell] = state[cell] = 0 if token == BOS else state[cell]
        if token != no_context:
            stepper.step(before, token, state)
