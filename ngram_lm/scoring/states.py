"""Decoder states as users hold them: many hypotheses in one array."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import I64, Bools


class States:
    """What a model remembers of each of some hypotheses. Index it like an array.

    Equal states give the same scores to whatever follows, so a decoder can merge their hypotheses.
    """

    __slots__ = ("checksum", "count", "nodes")

    def __init__(self, nodes: I64, count: int, checksum: str) -> None:
        self.nodes, self.count = nodes, count  # The states' rows, end to end.
        self.checksum = checksum  # Of the model that made them.

    @classmethod
    def concatenate(cls, states: "Iterable[States]") -> "States":
        """All of these states, which must be of one model, in their order."""
        if not (parts := list(states)):
            raise InputError("there are no states to join; model.start(0) gives an empty set")
        for part in parts:
            part.require_model(parts[0].checksum)
        nodes = np.concatenate([part.nodes for part in parts])
        return cls(nodes, sum(map(len, parts)), parts[0].checksum)

    @property
    def rows(self) -> I64:
        return self.nodes.reshape(self.count, len(self.nodes) // max(self.count, 1))

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: Any) -> "States":
        """A single number also gives `States`, of length 1."""
        rows = self.rows[index, :]
        return States(rows.flatten(), math.prod(rows.shape[:-1]), self.checksum)

    def __iter__(self) -> Iterator["States"]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> Bools:  # type: ignore[override]
        """One answer for each state, as with arrays."""
        if not isinstance(other, States):
            return NotImplemented
        other.require_model(self.checksum)
        return (self.rows == other.rows).all(axis=1)

    def __ne__(self, other: object) -> Bools:  # type: ignore[override]
        return np.logical_not(self == other)

    def __hash__(self) -> int:
        return hash(self.nodes.tobytes())

    def groups(self) -> I64:
        """For each state, the index of the first one that is equal to it."""
        _, first, group = np.unique(self.rows, axis=0, return_index=True, return_inverse=True)
        return first[group.reshape(-1)]

    @property
    def nbytes(self) -> int:
        return self.nodes.nbytes

    def require_model(self, checksum: str) -> None:
        if checksum != self.checksum:
            raise InputError("these states come from another model; begin with this one's start()")

    def __repr__(self) -> str:
        return f"<{len(self):,} States>"
