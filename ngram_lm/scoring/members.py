"""The models inside a mixture or an ensemble, which are asked side by side, each in its own ids."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import I64, U32, Address, PyObject, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back, invoke
from ngram_lm.scoring.compiled import Scores, TokenRun
from ngram_lm.scoring.stepper import Stepper


class Members(NamedTuple):
    """They can either all `score` or all `advance`, by the callees that were given."""

    size: int
    ids: U32  # By member and word.
    callees: I64  # Each member's `code` and `bound`.
    offsets: I64  # Where each member's cells begin in a state, and where the state ends.
    addresses: PyObject

    @classmethod
    def scoring(cls, ids: U32, scorers: Sequence[Address]) -> "Members":
        callees = np.array([scorer[:2] for scorer in scorers], np.int64).ravel()
        return cls(len(scorers), ids.ravel(), callees, callees[:0], scorers)

    @classmethod
    def stepping(cls, ids: U32, steppers: Sequence[Stepper], own_cells: int = 0) -> "Members":
        """A state begins with some cells that belong to no member."""
        offsets = np.array([*accumulate((each.width for each in steppers), initial=own_cells)])
        return cls.scoring(ids, [each.address for each in steppers])._replace(offsets=offsets)

    @routine
    def translate(self, member: int, words: U32, own: U32) -> None:
        count = len(self.ids) // self.size
        ids, last = self.ids[member * count :], np.uint32(count - 1)
        for i in range(len(words)):
            own[i] = ids[min(words[i], last)]

    @routine
    def score(self, member: int, run: TokenRun, own: U32, scores: Scores) -> None:
        """`own` gets the member's ids for the tokens."""
        self.translate(member, run.tokens, own)
        arguments = TokenRun(own[: len(run.tokens)], run.marks, run.first, run.rules), scores
        invoke(self.callees[2 * member], self.callees[2 * member + 1], arguments)

    @routine
    def advance(
        self, member: int, states: I64, own: U32, floor: float, after: I64, scores: Scores
    ) -> None:
        """The member's part of each state takes a word, in the member's `own` ids."""
        first, whole = self.offsets[member], self.offsets[self.size]
        width = self.offsets[member + 1] - first
        memory = borrow(4 * width * len(own))
        cells = memory.view(np.int64)
        before, later = cells[: len(cells) // 2], cells[len(cells) // 2 :]
        for i in range(len(own)):
            for cell in range(width):
                before[i * width + cell] = states[i * whole + first + cell]
        arguments = before, own, floor, later, scores
        invoke(self.callees[2 * member], self.callees[2 * member + 1], arguments)
        for i in range(len(own)):
            for cell in range(width):
                after[i * whole + first + cell] = later[i * width + cell]
        give_back(memory)
