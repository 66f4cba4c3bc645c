"""What a smoothing method provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ngram_lm.errors import OptionError, option, warn
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.kernels import F64
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.block import Block, Estimate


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
    needs_text: ClassVar[bool] = False  # Whether counts alone are not enough for it.
    compared_by_default: ClassVar[bool] = True

    def __init__(self, name: str, given: str | None = None) -> None:
        self.name = name
        self.given: Any = None if given is None else self._parse(given)  # A number, or a tuple.
        self.parameters: dict[str, Any] = {}  # What `fit` found, for `info`. Lists go by order.

    def _parse(self, text: str) -> float | tuple[float, ...]:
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

    def suits(self, order: int) -> bool:
        """Whether what was given is enough for a model of this order, and no more."""
        return not isinstance(self.given, tuple) or len(self.given) in (order, order + 1)

    def check_order(self, order: int) -> None:
        if not self.suits(order):
            raise OptionError(
                f"{self} has {len(self.given)} weights, but {option(order=order)} needs one for"
                " each order, from the unigram up. One more may come first, for the uniform"
                " distribution"
            )

    def check_inputs(self, has_text: bool, has_dev: bool) -> None:
        """Counts that were read from files come without their text."""
        if self.needs_text and not has_text:
            raise OptionError(f"{self.name} needs the text itself, and cannot work from its counts")
        if self.fits_on_held_out and not (has_text or has_dev):
            raise OptionError(
                f"{self.name} is fitted on held-out text, which counts do not have; give some with"
                f" {option('dev')}, or give the parameter, as in {self.name}:0.5"
            )
        if has_dev and not self.fits_on_held_out:
            warn(f"{self} has nothing to fit on held-out text, so {option('dev')} is not used")

    def __str__(self) -> str:
        if self.given is None:
            return self.name
        numbers = self.given if isinstance(self.given, tuple) else [self.given]
        return f"{self.name}:" + ",".join(repr(number).removesuffix(".0") for number in numbers)

    def fit(self, statistics: Statistics) -> None:  # noqa: B027
        """Set the parameters. Some methods have none."""

    @abstractmethod
    def estimate(self, block: Block) -> Estimate: ...


def by_count(table: F64, counts: Any) -> F64:
    """`table[count]` for each count. The last entry serves all higher ones."""
    return take(table, counts) if counts.dtype == np.uint32 else table.take(counts, mode="clip")


def rounded(values: Iterable[float]) -> list[float]:
    """To six digits, for `parameters`."""
    return [float(f"{value:.6g}") for value in values]
