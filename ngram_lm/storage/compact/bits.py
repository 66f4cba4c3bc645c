"""Numbers of any width in a run of bits, lowest bit first."""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import U8, U64, routine
from ngram_lm.runtime.kernels.instructions import bit_length, load64, prefetch, trailing_zeros

WIDEST = 56  # Bits that one read can return.
MOST_ZEROS = 24  # At the start of an exponential Golomb code,
LARGEST_SHIFT = WIDEST - 2 * MOST_ZEROS - 1  # so that all of it fits in one read.


@routine
def mask(width: Any) -> Any:
    return (1 << width) - 1


@routine
def peek(data: U8, position: Any) -> Any:
    """At least WIDEST bits. A position out of bounds reads the end of the data."""
    byte = min(np.uint64(position >> 3), np.uint64(len(data) - 8))
    return np.int64(load64(data, byte)) >> (position & 7)


@routine
def read(data: U8, position: Any, width: Any) -> Any:
    return peek(data, position) & mask(width)


@routine
def prefetch_bit(data: U8, position: Any) -> None:
    prefetch(data, position >> 3)


@routine
def write(cells: U64, position: Any, value: Any) -> None:
    """Into bits that are still 0. There must be a spare cell after them."""
    cell, shift, bits = np.uint64(position >> 6), position & 63, np.uint64(value)
    cells[cell] |= bits << np.uint64(shift)
    cells[cell + np.uint64(1)] |= bits >> np.uint64(1) >> np.uint64(63 - shift)


def zeroed(bits: int) -> U64:
    """Room to write so many bits, and to read them."""
    return np.zeros(bits // 64 + 2, np.uint64)


@routine
def golomb_code(number: Any, shift: int) -> tuple[Any, Any]:
    """The exponential Golomb code of a number, and its length: z zeros, a one, z + shift bits."""
    shifted = np.int64(number) + (1 << shift)
    zeros = bit_length(shifted) - 1 - shift
    return (2 * (shifted & mask(zeros + shift)) + 1) << zeros, 2 * zeros + 1 + shift


@routine
def golomb_number(bits: Any, shift: int) -> tuple[Any, Any]:
    """The number whose code these bits start with, and the length of that code."""
    zeros = trailing_zeros(bits | 1 << MOST_ZEROS)
    lowest = 1 << shift << zeros
    number = (bits >> 1 >> zeros & lowest - 1) + lowest - (1 << shift)
    return number, 2 * zeros + (1 + shift)
