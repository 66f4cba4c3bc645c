"""Finds and reads the records of one order. Every read is clamped, whatever the file holds.

Contexts come in blocks, and a directory has each block's first follower and a position. From there
the numbers of the contexts' shapes run forwards, and their records lie one before the other. To
find a record is thus to add up the sizes of the shapes before it in its block.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.logarithms import from_log10, log10_of
from ngram_lm.runtime.kernels import F32, I64, U8, routine
from ngram_lm.runtime.kernels.instructions import bit_count, choose
from ngram_lm.storage.compact.bits import WIDEST, golomb_number, mask, peek, prefetch_bit, read
from ngram_lm.storage.compact.shapes import (
    ADDED,
    CORRECTION_STEP,
    FLAG_GROUP,
    FOLLOWERS,
    SIZE_SHIFT,
    Fields,
    fields_of,
    flag_group,
)

_STEPS, _WIDEST_GAP = 256, 7
# log10(1 + 10^-x) in steps of x. A straight line between two of them is right to six decimals.
_LOG10_SUMS = np.array(
    [math.log10(1 + 10 ** (-x / _STEPS)) for x in range(_STEPS * _WIDEST_GAP)] + [0, 0], np.float32
)
_LEAST_SHARE = 1e-3  # Of an added context's 1 - b(h), since b(h) may round to 1.


def log10_complement(log10_backoffs: F32) -> F32:
    """log10(1 - b), the mass that a context's followers add."""
    return log10_of(np.maximum(1 - from_log10(np.minimum(log10_backoffs, 0)), _LEAST_SHARE))


@routine
def _log10_sum(log10_value: float, backed_off: float) -> float:
    gap = abs(log10_value - backed_off)
    steps = _STEPS * (gap if gap < _WIDEST_GAP else _WIDEST_GAP)
    step = np.int64(steps)
    low, high = _LOG10_SUMS[np.uint64(step)], _LOG10_SUMS[np.uint64(step + 1)]
    return max(log10_value, backed_off) + low + (steps - step) * (high - low)


class RecordPlace(NamedTuple):
    """Where a context's record is."""

    start: int  # In bits.
    shape: Any  # Its number.
    first: int  # The index of the first follower.


class Record(NamedTuple):
    data: U8
    start: int
    fields: Fields

    @routine
    def code(self, offset: Any, end: Any, width: Any) -> Any:
        """A top bit for which there is no room is 1."""
        stored = end - offset
        return read(self.data, self.start + offset, stored) | (width - stored) << stored

    @routine
    def log10_correction(self) -> float:
        at = self.fields.correction_at()
        return read(self.data, self.start + at, self.fields.buckets_at - at) * -CORRECTION_STEP

    @routine
    def bucket(self, number: Any) -> tuple[Any, Any]:
        """The ranks at which it starts and ends."""
        fields, width = self.fields, self.fields.count_bits()
        at = self.start + fields.buckets_at + number * width
        start = choose(number != 0, read(self.data, at - width, width), 0)
        end = min(read(self.data, at, width), fields.shape.followers)
        return start, choose(number < mask(fields.high_bits), end, fields.shape.followers)

    @routine
    def key_at(self, rank: Any) -> Any:
        return self.start + self.fields.keys_at() + rank * self.fields.low_bits

    @routine
    def may_have(self, key: Any) -> Any:
        number = (key >> self.fields.low_bits) - self.fields.first_bucket
        return (number >> self.fields.high_bits == 0) & (self.fields.shape.followers != 0)

    @routine
    def prefetch_bucket(self, key: Any) -> None:
        offset = (key >> self.fields.low_bits) * self.fields.count_bits()
        prefetch_bit(self.data, self.start + self.fields.buckets_at + offset)

    @routine
    def prefetch_keys(self, key: Any) -> None:
        if self.fields.high_bits:
            for rank in self.bucket(key >> self.fields.low_bits):
                prefetch_bit(self.data, self.key_at(rank))

    @routine
    def search(self, key: Any) -> tuple[Any, Any]:
        """For a key that it may have: whether it does, and the follower's rank."""
        width = self.fields.low_bits
        rank, end = self.bucket((key >> width) - self.fields.first_bucket)
        low, size, at = key & mask(width), end - rank, self.key_at(rank)
        while size > 1:
            half = size >> 1
            is_later = read(self.data, at + half * width, width) <= low
            rank, at = choose(is_later, rank + half, rank), choose(is_later, at + half * width, at)
            size -= half
        return (size == 1) & (read(self.data, at, width) == low), rank

    @routine
    def key(self, rank: Any, number: Any) -> tuple[Any, Any]:
        """A follower's key and the number of its bucket, which is sought from `number` on."""
        while number < mask(self.fields.high_bits) and self.bucket(number)[1] <= rank:
            number += 1
        high, width = number + self.fields.first_bucket, self.fields.low_bits
        return high << width | read(self.data, self.key_at(rank), width), number

    @routine
    def prefetch_flag(self, rank: Any) -> None:
        prefetch_bit(self.data, self.start + self.fields.flags_at(flag_group(rank)))

    @routine
    def ratio_at(self, rank: Any) -> Any:
        """The position of a follower's ratio's code, or 0 if that code is 0."""
        fields, shape, group = self.fields, self.fields.shape, flag_group(rank)
        at, width = self.start + fields.flags_at(group), fields.count_bits()
        flags, own = peek(self.data, at), rank - group * FLAG_GROUP
        earlier = choose(group != 0, read(self.data, at - width, width), 0)
        offset = fields.ratios_at() + (earlier + bit_count(flags & mask(own))) * shape.ratio_bits
        return choose((flags >> own & 1) & (shape.room != 0), self.start + offset, 0)


class Span(NamedTuple):
    """The entries of a table that belong to one order."""

    first: int
    last: int

    @routine
    def at(self, number: Any) -> Any:
        return np.uint64(min(self.first + number, self.last))


class Extent(NamedTuple):
    """Where one order's records are, and how to read them. Positions are in bits."""

    directory: int
    blocks: int  # The position from which the directory counts.
    first_bits: int  # The widths of a directory's entry.
    position_bits: int
    block_bits: int  # log2 of the contexts in a block.
    shift: int  # Of the Golomb codes.
    shapes: Span
    backoffs: Span
    scales: Span
    ratios: Span


class Books(NamedTuple):
    """The tables of all orders."""

    shapes: I64  # Pairs: a packed shape, and its measures.
    log10_followers: F32  # For each shape, what its scale is divided by.
    values: F32  # For each code of a back-off weight, a scale or a ratio.
    log10_rests: F32  # For each code of a back-off weight, what an added scale is multiplied by.


class RecordCursor(NamedTuple):
    """Just before a context."""

    code: int  # The position of its shape's number.
    end: int  # Of its record.
    first: int


class Records(NamedTuple):
    data: U8
    books: Books
    extent: Extent

    @routine
    def entry_at(self, context: Any) -> Any:
        own = self.extent
        return own.directory + (context >> own.block_bits) * (own.first_bits + own.position_bits)

    @routine
    def block_of(self, context: Any) -> RecordCursor:
        own, entry = self.extent, self.entry_at(context)
        position = own.blocks + read(self.data, entry + own.first_bits, own.position_bits)
        return RecordCursor(position, position, read(self.data, entry, own.first_bits))

    @routine
    def prefetch_block(self, context: Any) -> None:
        """A common context's record fills most of its block, and so starts near the one before."""
        position = self.block_of(context).code
        prefetch_bit(self.data, position + 64)
        prefetch_bit(self.data, position - 448)
        prefetch_bit(self.data, self.block_of(context - (1 << self.extent.block_bits)).code + 448)

    @routine
    def advance(self, cursor: RecordCursor, contexts: Any) -> tuple[RecordPlace, RecordCursor]:
        """Past some contexts of one block, and at least one. The place is that of the last.

        Each code's position depends on the one before, so several are taken from one read.
        """
        (code, start, after), shift = cursor, self.extent.shift
        bits, limit = peek(self.data, code), code + WIDEST
        while True:
            number, length = golomb_number(bits, shift)
            if code + length > limit:
                bits, limit = peek(self.data, code), code + WIDEST
                number, length = golomb_number(bits, shift)
            shape, first = np.int64(self.extent.shapes.at(number)), after
            start -= self.books.shapes[np.uint64(2 * shape + 1)] >> SIZE_SHIFT
            after += self.books.shapes[np.uint64(2 * shape)] & FOLLOWERS
            bits, code, contexts = bits >> length, code + length, contexts - 1
            if not contexts:
                return RecordPlace(start, shape, first), RecordCursor(code, start, after)

    @routine
    def place(self, context: Any) -> RecordPlace:
        return self.advance(self.block_of(context), 1 + (context & mask(self.extent.block_bits)))[0]

    @routine
    def record(self, place: RecordPlace) -> Record:
        shapes, cell = self.books.shapes, np.uint64(2 * place.shape)
        return Record(self.data, place.start, fields_of(shapes[cell], shapes[cell + np.uint64(1)]))

    @routine
    def backoff_entry(self, record: Record) -> Any:
        fields = record.fields
        return self.extent.backoffs.at(record.code(0, fields.scale_at, fields.shape.backoff_bits))

    @routine
    def log10_backoff(self, place: RecordPlace) -> float:
        return np.float64(self.books.values[self.backoff_entry(self.record(place))])

    @routine
    def log10_prob(self, place: RecordPlace, ratio_at: Any, backed_off: float) -> float:
        """p(w|h) for one follower, given b(h) p(w|h')."""
        books, record = self.books, self.record(place)
        fields, shape = record.fields, record.fields.shape
        scale = record.code(fields.scale_at, fields.correction_at(), shape.scale_bits)
        total = np.float64(books.values[self.extent.scales.at(scale)])
        total -= books.log10_followers[np.uint64(place.shape)]
        code = choose(ratio_at != 0, 1 + read(self.data, ratio_at, shape.ratio_bits), 0)
        ratio = books.values[self.extent.ratios.at(code)]
        if shape.form != ADDED:
            return min(total + ratio, 0.0)
        added = total + books.log10_rests[self.backoff_entry(record)] + ratio
        return min(_log10_sum(added, backed_off + record.log10_correction()), 0.0)
