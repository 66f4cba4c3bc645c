"""Which records to keep: those within bounds, those between two ranks, or all, in buckets."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.errors import OptionError, option, real_number


class Rule(NamedTuple):
    min_perplexity: float
    max_perplexity: float
    shares: tuple[float, ...]  # An output gets the records ranked between two neighbours.
    buckets: int  # How many, or 0 for one output.

    @classmethod
    def of(cls, least: float | None, most: float | None, keep: Any, buckets: Any) -> "Rule":
        given = {option("max_perplexity"): most, option("keep"): keep, option("buckets"): buckets}
        if len(flags := [flag for flag, value in given.items() if value is not None]) > 1:
            raise OptionError(f"give either {flags[0]} or {flags[1]}, not both")
        low = 0 if least is None else real_number(least, option("min_perplexity"), 0)
        high = math.inf if most is None else real_number(most, option("max_perplexity"))
        if high <= 0 or high < low:
            raise OptionError(f"{option('max_perplexity')} must be above {low:g}, not {high:g}")
        if buckets is None:
            return cls(low, high, () if keep is None else _kept_shares(keep), 0)
        usage = f"{option('buckets')} takes rising shares between 0 and 1, such as 0.3,0.6"
        shares = 0, *_shares(buckets, ",", option("buckets"), usage), 1
        if len(shares) < 3 or any(one >= other for one, other in pairwise(shares)):
            raise OptionError(f"{usage}; not {buckets!r:.40}")
        return cls(low, high, shares, len(shares) - 1)


def _kept_shares(keep: Any) -> tuple[float, ...]:
    """From 0.3, (0.3, 0.6) or "0.3:0.6"."""
    usage = f"{option('keep')} takes a share such as 0.3, or a range such as 0.3:0.6"
    given = _shares(keep, ":", option("keep"), usage)
    if len(shares := (0, *given) if len(given) == 1 else given) != 2 or shares[0] > shares[1]:
        raise OptionError(f"{usage}; not {keep!r:.40}")
    return shares


def _shares(given: Any, separator: str, flag: str, usage: str) -> tuple[float, ...]:
    try:
        is_text = isinstance(given, str)
        values = [*map(float, given.split(separator))] if is_text else np.ravel(given).tolist()
    except ValueError:
        raise OptionError(f"{usage}; not {given!r:.40}") from None
    return tuple(real_number(value, flag, 0, 1) for value in values)
