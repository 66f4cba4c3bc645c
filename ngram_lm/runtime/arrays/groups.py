"""Consecutive groups of items, which are given by where each one starts."""

import numpy as np

from ngram_lm.runtime.kernels import U32, Out, kernel, routine


@routine
def group(starts: U32, index: int) -> range:
    """The items of one of some consecutive groups, counted from the first group's first."""
    first, last = starts[np.uint64(index)], starts[np.uint64(index + 1)]
    return range(np.uint64(first - starts[0]), np.uint64(last - starts[0]))


def owners(starts: U32) -> U32:
    """For each item of consecutive groups, its group's number."""
    groups = np.zeros(int(starts[-1] - starts[0]) + 1, np.uint32)
    _number_groups(starts, groups)
    return groups[:-1]


@kernel
def _number_groups(starts: U32, groups: Out[U32]) -> None:
    """Most groups are tiny. Marking their starts and carrying the marks on needs no branch."""
    first = starts[0]
    for index in range(len(starts)):
        groups[np.uint64(starts[index] - first)] = index
    current = groups[0]
    for i in range(len(groups)):
        current = max(current, groups[i])
        groups[i] = current
