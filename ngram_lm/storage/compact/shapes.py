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
SIZE_SHIFT = 23  # Where a shape's measures have the bits of a whole record.


class Shape(NamedTuple):
    followers: int
    room: int  # For ratios' codes other than 0.
    key_bits: int
    ratio_bits: int
    scale_bits: int
    backoff_bits: int
    form: int
    has_correction: int


class Fields(NamedTuple):
    """Where the fields of a shape's records are, in bits from the start of a record."""

    shape: Shape
    scale_at: int
    buckets_at: int
    high_bits: int  # Of a key. They are the number of its bucket.
    low_bits: int
    first_bucket: int  # The high bits of the first bucket's keys.

    @routine
    def correction_at(self) -> Any:
        return self.buckets_at - self.shape.has_correction * CORRECTION_BITS

    @routine
    def count_bits(self) -> Any:
        return bit_length(self.shape.followers)

    @routine
    def keys_at(self) -> Any:
        return self.buckets_at + mask(self.high_bits) * self.count_bits()

    @routine
    def flags_at(self, group: Any) -> Any:
        first = self.keys_at() + self.shape.followers * self.low_bits
        return first + group * (FLAG_GROUP + self.count_bits())

    @routine
    def ratios_at(self) -> Any:
        """If there is room for any."""
        counts = flag_group(self.shape.followers - 1) * self.count_bits()
        return self.flags_at(0) + self.shape.followers + counts


@routine
def flag_group(rank: Any) -> Any:
    return np.int64(np.uint32(rank) // np.uint32(FLAG_GROUP))


@routine
def packed_shape(needed: Shape) -> Any:
    """A shape that has at least the room and the widths that are needed, as one number."""
    exponent = max(bit_length(needed.room) - _MANTISSA - 1, 0)
    room = (exponent << _MANTISSA) + (needed.room + mask(exponent) >> exponent)
    spare = choose(needed.followers <= _FEW, 0, 3)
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


@routine
def fields_of(packed: Any, measures: Any) -> Fields:
    widths = measures >> 12 & 31, measures >> 17 & 31, measures >> 22 & 1
    return Fields(unpacked_shape(packed), measures & 31, measures >> 5 & 127, *widths)


def measured(shapes: I64) -> I64:
    """One more number for each shape, with what a search would else work out at each stage."""
    measures = np.empty_like(shapes)
    _measure(shapes, measures)
    return measures


@kernel
def _measure(shapes: I64, measures: Out[I64]) -> None:
    """Where a width is exact, the top bit is 1 and is left out. So it is with a lone key."""
    for i in range(len(shapes)):
        shape = unpacked_shape(shapes[i])
        is_exact = shape.followers <= _FEW
        scale_at = max(shape.backoff_bits - is_exact, 0)
        correction_at = scale_at + max(shape.scale_bits - is_exact, 0)
        buckets_at = correction_at + shape.has_correction * CORRECTION_BITS
        high = max(min(bit_length(shape.followers) - _BUCKET_BITS, shape.key_bits), 0)
        is_lone = (shape.followers == 1) & (shape.key_bits > 0)
        own = scale_at | buckets_at << 5 | high << 12 | shape.key_bits - high - is_lone << 17
        fields = fields_of(shapes[i], own)
        with_ratios = fields.ratios_at() + shape.room * shape.ratio_bits
        size = with_ratios if shape.room else fields.flags_at(0)
        measures[i] = own | is_lone << 22 | size << SIZE_SHIFT
