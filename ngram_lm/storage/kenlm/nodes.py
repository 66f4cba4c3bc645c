"""What the searches in hash tables and in tries have in common.

A node holds the place of its n-gram within its order, and the n-gram's oldest word. A search for
hw starts from the node of its suffix, and puts the oldest word of h in front.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import routine
from ngram_lm.runtime.kernels.instructions import as_float

PLACE_BITS = 34
NO_FOLLOWERS = 0x80000000  # The bits of a back-off weight of -0.0, which marks such a context.

_LARGEST_LOG10_BACKOFF = np.float32(1e30)


@routine
def node_at(place: Any, oldest: Any) -> Any:
    """`oldest` is an id of the file's."""
    return (np.int64(oldest) + 1) << PLACE_BITS | np.int64(place)


@routine
def place_of(node: Any) -> Any:
    return node & (1 << PLACE_BITS) - 1


@routine
def oldest_word(node: Any) -> Any:
    return (node >> PLACE_BITS) - 1


@routine
def as_log10_prob(bits: Any) -> Any:
    """The stored sign is missing, or is a flag. NaN, which only damage can cause, becomes 0."""
    value = as_float(bits | 0x80000000)
    return value if value < 0 else np.float32(0)


@routine
def as_log10_backoff(bits: Any) -> Any:
    value = as_float(bits)
    return value if value < _LARGEST_LOG10_BACKOFF else np.float32(0)
