"""Writes the records of a run of contexts, given their codes."""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.groups import group
from ngram_lm.runtime.kernels import I64, U8, U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import bit_length
from ngram_lm.storage.compact.bits import golomb_code, mask, write, zeroed
from ngram_lm.storage.compact.shapes import (
    FLAG_GROUP,
    SIZE_SHIFT,
    Fields,
    Shape,
    fields_of,
    packed_shape,
)


class Codes(NamedTuple):
    starts: U32
    forms: U8  # For each context, like the next three.
    backoffs: U32
    corrections: U32
    scales: U32
    keys: U32  # For each n-gram.
    ratios: U32


class Coding(NamedTuple):
    """How an order's shapes are written."""

    shapes: I64
    measures: I64
    shift: int
    block_bits: int

    @routine
    def size(self, number: Any) -> Any:
        return self.measures[number] >> SIZE_SHIFT


class EncodedBlocks(NamedTuple):
    data: U8
    firsts: U32  # For each block, its first follower,
    positions: I64  # and the bit of `data` at which its shapes' numbers start.


def shapes_of(codes: Codes) -> I64:
    shapes = np.empty(len(codes.forms), np.int64)
    _find_shapes(codes, shapes)
    return shapes


@kernel
def _find_shapes(codes: Codes, shapes: Out[I64]) -> None:
    for context in range(len(shapes)):
        followers = flagged = key = ratio = 0
        for i in group(codes.starts, context):
            followers, flagged = followers + 1, flagged + (codes.ratios[i] != 0)
            key, ratio = codes.keys[i], max(ratio, codes.ratios[i] - 1)
        widths = bit_length(codes.scales[context]), bit_length(codes.backoffs[context])
        kind: Any = np.int64(codes.forms[context]), np.int64(codes.corrections[context] != 0)
        needed = Shape(followers, flagged, bit_length(key), bit_length(ratio), *widths, *kind)
        shapes[context] = packed_shape(needed)


@kernel
def count_bits(numbers: U32, repeats: I64, coding: Coding) -> int:
    """Of records with these shapes and of their numbers, each so many times, or else once."""
    bits = 0
    for i, number in enumerate(numbers):
        own = golomb_code(number, coding.shift)[1] + coding.size(number)
        bits += own * repeats[i] if len(repeats) else own
    return bits


def encode(codes: Codes, numbers: U32, coding: Coding) -> EncodedBlocks:
    bits = count_bits(numbers, np.empty(0, np.int64), coding)
    firsts = codes.starts[: -1 : 1 << coding.block_bits].copy()
    cells, positions = zeroed(bits), np.empty(len(firsts), np.int64)
    _write_blocks(codes, numbers, coding, cells, positions)
    return EncodedBlocks(cells.view(np.uint8)[: -(-bits // 8)], firsts, positions)


@kernel
def _write_blocks(
    codes: Codes, numbers: U32, coding: Coding, cells: Out[U64], positions: Out[I64]
) -> None:
    at = 0
    for block in range(len(positions)):
        first = block << coding.block_bits
        contexts = range(first, min(first + (1 << coding.block_bits), len(numbers)))
        for context in contexts:
            at += coding.size(numbers[context])
        positions[block] = start = at
        for context in contexts:
            number = numbers[context]
            code, length = golomb_code(number, coding.shift)
            write(cells, at, code)
            at, start = at + length, start - coding.size(number)
            fields = fields_of(coding.shapes[number], coding.measures[number])
            _write_record(codes, context, fields, cells, start)


@routine
def _write_record(codes: Codes, context: int, fields: Fields, cells: U64, start: Any) -> None:
    first = np.int64(codes.starts[context] - codes.starts[0])
    end = first + fields.shape.followers
    backoff = codes.backoffs[context] & mask(fields.scale_at)
    scale = codes.scales[context] & mask(fields.correction_at() - fields.scale_at)
    write(cells, start, backoff | scale << fields.scale_at)
    write(cells, start + fields.correction_at(), codes.corrections[context])
    _write_keys(codes.keys[first:end], fields, cells, start)
    if fields.shape.room:
        _write_ratios(codes.ratios[first:end], fields, cells, start)


@routine
def _write_keys(keys: U32, fields: Fields, cells: U64, start: Any) -> None:
    width, rank = fields.low_bits, 0
    for i, key in enumerate(keys):
        write(cells, start + fields.keys_at() + i * width, key & mask(width))
    for bucket in range(mask(fields.high_bits)):
        while rank < len(keys) and np.int64(keys[rank]) >> width <= bucket:
            rank += 1
        write(cells, start + fields.buckets_at + bucket * fields.count_bits(), rank)


@routine
def _write_ratios(ratios: U32, fields: Fields, cells: U64, start: Any) -> None:
    flagged, ratios_at, width = 0, start + fields.ratios_at(), fields.shape.ratio_bits
    for first in range(0, len(ratios), FLAG_GROUP):
        flags, flags_at = np.int64(0), start + fields.flags_at(first // FLAG_GROUP)
        if first:
            write(cells, flags_at - fields.count_bits(), flagged)
        for i, code in enumerate(ratios[first : first + FLAG_GROUP]):
            write(cells, ratios_at + flagged * width, max(np.int64(code) - 1, 0))
            flags, flagged = flags | np.int64(code != 0) << i, flagged + (code != 0)
        write(cells, flags_at, flags)


def directory_entries(
    blocks: EncodedBlocks, offset: int, first_bits: int, position_bits: int
) -> U8:
    """For blocks whose data lie `offset` bytes into their section."""
    bits = len(blocks.firsts) * (first_bits + position_bits)
    cells = zeroed(bits)
    _write_entries(blocks.firsts, blocks.positions + 8 * offset, first_bits, position_bits, cells)
    return cells.view(np.uint8)[: -(-bits // 8)]


@kernel
def _write_entries(
    firsts: U32, positions: I64, first_bits: int, position_bits: int, cells: Out[U64]
) -> None:
    for block in range(len(firsts)):
        write(cells, block * (first_bits + position_bits), firsts[block])
        write(cells, block * (first_bits + position_bits) + first_bits, positions[block])
