"""What a smoothing method provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from ngram_lm.counting.statistics import Statistics
from ngram_lm.errors import OptionError
from ngram_lm.smoothing.block import Block, Estimate


class Parameter(NamedTuple):
    rule: str
    allows: Callable[[float], bool]


class Smoother(ABC):
    """`fit` sees the whole corpus; then `estimate` sees a block at a time, lowest order first.

    Between the two a smoother may be sent to other machines, so it keeps only its parameters.
    """

    parameter: ClassVar[Parameter | None] = None  # What may follow the name, after a colon.
    interpolates: ClassVar[bool] = True  # False if only unseen words draw on the order below.
    adjusts_counts: ClassVar[bool] = False  # Whether lower orders use continuation counts.
    uses_held_out: ClassVar[bool] = False  # Whether `fit` does, when no parameter is given.
    needs_memory: ClassVar[bool] = False  # Whether it cannot work from the disk or on a cluster.
    compared_by_default: ClassVar[bool] = True

    def __init__(self, name: str, given: str | None = None) -> None:
        self.name = name
        self.given = None if given is None else self._parse(given)

    def _parse(self, text: str) -> float:
        if self.parameter is None:
            raise OptionError(f"{self.name} takes no parameter")
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not self.parameter.allows(value):
            raise OptionError(f"{self.name} needs {self.parameter.rule}, not {text!r}")
        return value

    @property
    def fits_on_held_out(self) -> bool:
        return self.uses_held_out and self.given is None

    def __str__(self) -> str:
        return self.name if self.given is None else f"{self.name}:{self.given!r}".removesuffix(".0")

    def fit(self, statistics: Statistics) -> None:  # noqa: B027
        """Set the parameters. Some methods have none."""

    @abstractmethod
    def estimate(self, block: Block) -> Estimate: ...
