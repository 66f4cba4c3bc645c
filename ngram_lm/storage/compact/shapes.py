"""The shape of a context's record: how many followers it has, and how wide each field is.

A record has these fields, in this order. Most records have just one of them, or none.

- The codes of the back-off weight and of the scale, and the correction.
- The followers' keys, which rise. Many keys go into buckets by their high bits, so first comes
  where each bucket but the first starts, and then the low bits of each key.
- The codes of their ratios. Most are 0, so first comes a flag for each follower, and then just the
  other codes. Before each group of flags but the first stands the number of set flags so far.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import I64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import bit_length, choose
from ngram_lm.storage.compact.bits import WIDEST, mask

# How a record gives probabilities. The last is for a context whose suffixes are not all listed.
ADDED = 0  # p(w|h) = scale * ratio + correction * b(h) p(w|h'). A key is a rank after h'.
DIRECT = 1  # p(w|h) = scale * ratio, with the same keys.
BY_WORD = 2  # The same, but a key is the id of w.

CORRECTION_BITS, CORRECTION_STEP = 16, 2.0**-14  # Its log10 is so many steps below 0.
FLAG_GROUP = WIDEST
FOLLOWERS = (1 << 31) - 1  # The bits of a packed shape that count them.

_FEW = 4  # Followers. Contexts with more get rounded widths, to keep the number of shapes low.
_BUCKET_BITS = 3  # A bucket has 4 to 8 keys on average.
_MANTISSA = 2  # Bits.


class Shape(NamedTuple):
    followers: int
    room: int  # For ratios' codes other than 0.
    key_bits: int
    ratio_bits: int
    scale_bits: int
    backoff_bits: int
    form: int
    has_correction: int

    @routine
    def has_exact_widths(self) -> Any:
        """If so, the top bits of the scale's and back-off's codes are 1, and are left out."""
        return self.followers <= _FEW

    @routine
    def scale_at(self) -> Any:
        """Like the other offsets, in bits from the start of the record."""
        return stored_bits(self.backoff_bits, self.has_exact_widths())

    @routine
    def correction_at(self) -> Any:
        return self.scale_at() + stored_bits(self.scale_bits, self.has_exact_widths())

    @routine
    def buckets_at(self) -> Any:
        return self.correction_at() + self.has_correction * CORRECTION_BITS

    @routine
    def count_bits(self) -> Any:
        return bit_length(self.followers)

    @routine
    def high_bits(self) -> Any:
        return max(min(self.count_bits() - _BUCKET_BITS, self.key_bits), 0)

    @routine
    def low_bits(self) -> Any:
        return stored_bits(self.key_bits - self.high_bits(), self.followers == 1)

    @routine
    def first_bucket(self) -> Any:
        """The high bits of the first bucket's keys. A lone key's top bit is 1, and is left out."""
        return (self.followers == 1) & (self.key_bits > 0)

    @routine
    def keys_at(self) -> Any:
        return self.buckets_at() + mask(self.high_bits()) * self.count_bits()

    @routine
    def flags_at(self, group: Any) -> Any:
        first = self.keys_at() + self.followers * self.low_bits()
        return first + group * (FLAG_GROUP + self.count_bits())

    @routine
    def ratios_at(self) -> Any:
        counts = max(self.followers - 1, 0) // FLAG_GROUP * self.count_bits()
        return self.flags_at(0) + choose(self.room != 0, self.followers + counts, 0)

    @routine
    def size(self) -> Any:
        return self.ratios_at() + self.room * self.ratio_bits


@routine
def stored_bits(width: Any, is_exact: Any) -> Any:
    return max(width - is_exact, 0)


@routine
def packed_shape(needed: Shape) -> Any:
    """A shape that has at least the room and the widths that are needed, as one number."""
    exponent = max(bit_length(needed.room) - _MANTISSA - 1, 0)
    room = (exponent << _MANTISSA) + (needed.room + mask(exponent) >> exponent)
    spare = choose(needed.has_exact_widths(), 0, 3)
    scale_bits, backoff_bits = needed.scale_bits | spare, needed.backoff_bits | spare
    widths = needed.key_bits | needed.ratio_bits << 5 | scale_bits << 10 | backoff_bits << 15
    kind = needed.form | needed.has_correction << 2
    return needed.followers | room << 31 | widths << 38 | kind << 58


@routine
def unpacked_shape(packed: Any) -> Shape:
    room, widths = packed >> 31 & 127, packed >> 38
    exponent = max((room >> _MANTISSA) - 1, 0)
    return Shape(
        packed & FOLLOWERS,
        room - (exponent << _MANTISSA) << exponent,
        widths & 31,
        widths >> 5 & 31,
        widths >> 10 & 31,
        widths >> 15 & 31,
        packed >> 58 & 3,
        packed >> 60 & 1,
    )


def measured(shapes: I64) -> I64:
    """The bits of a record of each shape."""
    sizes = np.empty_like(shapes)
    _measure(shapes, sizes)
    return sizes


@kernel
def _measure(shapes: I64, sizes: Out[I64]) -> None:
    for i in range(len(shapes)):
        sizes[i] = unpacked_shape(shapes[i]).size()
