"""Writes numbers as text inside compiled loops, eight digits at a time and without a table."""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import U8, routine
from ngram_lm.runtime.kernels.instructions import store64, trailing_zeros

_MINUS, _POINT = b"-."
_ZEROS = np.uint64(int.from_bytes(b"0" * 8, "little"))
_TEN_TO_8 = np.uint64(10**8)


@routine
def _eight_digits(value: Any) -> Any:
    """A digit in each byte, the leading one lowest. Each step divides all its parts at once."""
    high = value // np.uint64(10_000)
    parts = high | (value - high * np.uint64(10_000)) << np.uint64(32)
    high = (parts * np.uint64(5243) >> np.uint64(19)) & np.uint64(0x0000007F0000007F)
    parts = high | (parts - high * np.uint64(100)) << np.uint64(16)
    high = (parts * np.uint64(103) >> np.uint64(10)) & np.uint64(0x000F000F000F000F)
    return high | (parts - high * np.uint64(10)) << np.uint64(8)


@routine
def _put_short(value: Any, text: U8, position: int) -> int:
    digits = _eight_digits(value)
    skipped = trailing_zeros(digits | np.uint64(1 << 56)) >> 3
    store64(text, position, (digits + _ZEROS) >> np.uint64(8 * skipped))
    return position + 8 - skipped


@routine
def put_whole(value: Any, text: U8, position: int) -> int:
    """A number from 0 to 10^16. Like the others, returns the position after it."""
    high, low = np.uint64(value) // _TEN_TO_8, np.uint64(value) % _TEN_TO_8
    if not high:
        return _put_short(low, text, position)
    position = _put_short(high, text, position)
    store64(text, position, _eight_digits(low) + _ZEROS)
    return position + 8


@routine
def put_fixed(value: float, decimals: int, text: U8, position: Any) -> int:
    """With up to seven decimals. The digits must fit in 63 bits."""
    scaled = np.uint64(np.int64(abs(np.float64(value)) * 10.0**decimals + 0.5))
    text[np.uint64(position)] = _MINUS
    position += (value < 0) & (scaled > 0)
    high, digits, whole = scaled // _TEN_TO_8, _eight_digits(scaled % _TEN_TO_8), 8 - decimals
    skipped = min(trailing_zeros(digits) >> 3, whole - 1)
    if high:
        position, skipped = put_whole(high, text, position), 0
    digits += _ZEROS
    store64(text, position, digits >> np.uint64(8 * skipped))
    position += whole - skipped
    store64(text, position, digits >> np.uint64(8 * whole) << np.uint64(8) | np.uint64(_POINT))
    return position + 1 + decimals
