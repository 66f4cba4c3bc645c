"""A list of searches of one order, which go through each stage together.

Whether an n-gram is listed cannot be predicted, so an entry is always written, and then counted or
not. An entry is the number of the token or state that it is for, and its query.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import I64, routine
from ngram_lm.storage.lookups import OrderLookups, Query

ENTRY_CELLS = 5
ENTRY = np.uint64(ENTRY_CELLS)
_1, _2, _3, _4 = map(np.uint64, range(1, ENTRY_CELLS))


@routine
def read_entry(searches: I64, at: Any) -> tuple[Any, Query]:
    query = searches[at + _1], searches[at + _2], searches[at + _3], searches[at + _4]
    return np.uint64(searches[at]), query


@routine
def append(searches: I64, end: Any, owner: Any, search: tuple[bool, Query]) -> Any:
    """Add a search that may succeed. Like `narrow_all`, returns where the list ends."""
    is_possible, query = search
    searches[end] = owner
    searches[end + _1], searches[end + _2], searches[end + _3], searches[end + _4] = query
    return end + ENTRY * np.uint64(is_possible)


@routine
def narrow_all(level: OrderLookups, searches: I64, end: Any) -> Any:
    for _ in range(level.stages()):
        at = kept = np.uint64(0)
        while at < end:
            owner, query = read_entry(searches, at)
            at, kept = at + ENTRY, append(searches, kept, owner, level.narrow(query))
        end = kept
    return end
