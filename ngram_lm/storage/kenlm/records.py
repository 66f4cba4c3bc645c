"""The records of a trie's order, which are packed bit by bit.

A record has an n-gram's oldest word, its values and, below the top order, a pointer: the first of
the records one order up that put a word in front of it.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import U8, U32, routine
from ngram_lm.runtime.kernels.instructions import choose, load64, prefetch
from ngram_lm.storage.kenlm.header import KenlmHeader, SectionReader
from ngram_lm.storage.kenlm.nodes import as_log10_backoff, as_log10_prob

_BLOCK_BITS = 5  # The directory of a pointer table has an entry for so many records, as a power.
_PROB_BITS, _BACKOFF_BITS = 31, 32  # Of values that are not quantised.
_MOST_CODE_BITS = 25


class BitField(NamedTuple):
    offset: int  # In bits, from the start of the record.
    bits: int
    # The byte at which its table starts, or 0 for none. For a value that is a book of float32s.
    # For a pointer it has, for each value of the high bits, the first record that has them.
    table: int


class TrieShape(NamedTuple):
    start: int  # In bits.
    width: int  # In bits.
    size: int  # In records.
    word_bits: int
    prob: BitField
    backoff: BitField
    pointer: BitField
    directory: int  # Where this order's part of the directory starts.


SHAPE_CELLS = 14


@routine
def shape_from(row: Any) -> TrieShape:
    """The reverse of `np.hstack(shape)`."""
    prob, backoff = BitField(row[4], row[5], row[6]), BitField(row[7], row[8], row[9])
    pointer = BitField(row[10], row[11], row[12])
    return TrieShape(row[0], row[1], row[2], row[3], prob, backoff, pointer, row[13])


class TrieRecords(NamedTuple):
    data: U8  # The whole file.
    directory: U32  # The high bits of the first pointer in each block of records.
    shape: TrieShape

    @routine
    def read(self, record: Any, offset: int, bits: int) -> Any:
        bit = self.shape.start + self.shape.width * record + offset
        return np.int64(load64(self.data, bit >> 3)) >> (bit & 7) & (1 << bits) - 1

    @routine
    def prefetch(self, record: Any) -> None:
        prefetch(self.data, self.shape.start + self.shape.width * record >> 3)

    @routine
    def word(self, record: Any) -> Any:
        return self.read(record, 0, self.shape.word_bits)

    @routine
    def value(self, record: Any, field: BitField) -> Any:
        """The bits of a float32."""
        bits = self.read(record, field.offset, field.bits)
        if field.table:
            return np.uint32(load64(self.data, field.table + 4 * bits))
        return np.uint32(bits)

    @routine
    def log10_prob(self, record: Any) -> Any:
        """A code book keeps the sign. A suffix that `build_binary` filled in can be above 0."""
        bits = self.value(record, self.shape.prob)
        return as_log10_backoff(bits) if self.shape.prob.table else as_log10_prob(bits)

    @routine
    def pointer(self, record: Any) -> Any:
        """A record after the last one tells where the last one's range ends."""
        field = self.shape.pointer
        low_bits = self.read(record, field.offset, field.bits)
        if not field.table:
            return low_bits
        block = np.uint64(self.shape.directory + (record >> _BLOCK_BITS))
        high_bits = np.int64(self.directory[block])
        choices = self.directory[block + np.uint64(1)] - high_bits + 1
        while choices > 1:
            half = choices >> 1
            first_record = np.int64(load64(self.data, field.table + 8 * (high_bits + half)))
            high_bits += choose(first_record <= record, half, 0)
            choices -= half
        return high_bits << field.bits | low_bits


def read_code_books(cursor: SectionReader, header: KenlmHeader) -> list[tuple[BitField, BitField]]:
    """For each order from 2, the fields of the probability and the back-off weight."""
    word_bits, order = header.counts[0].bit_length(), len(header.counts)
    if not header.is_quantized:
        prob, after = BitField(word_bits, _PROB_BITS, 0), word_bits + _PROB_BITS
        return [
            (prob, BitField(after, _BACKOFF_BITS * (n < order), 0)) for n in range(2, order + 1)
        ]
    version, prob_bits, backoff_bits, *_ = cursor.array(8, np.uint8).tolist()
    cursor.require(version == 2 and max(prob_bits, backoff_bits) <= _MOST_CODE_BITS, "a code book")
    fields = []
    for n in range(2, order + 1):
        probs = cursor.skip(4 << prob_bits)
        backoff = BitField(word_bits, 0, 0)
        if n < order:
            backoff = BitField(word_bits, backoff_bits, cursor.skip(4 << backoff_bits))
        fields.append((BitField(word_bits + backoff.bits, prob_bits, probs), backoff))
    return fields


def read_shapes(
    cursor: SectionReader, header: KenlmHeader, values: list[tuple[BitField, BitField]]
) -> list[TrieShape]:
    """For each order from 2."""
    counts, word_bits, shapes, directory = header.counts, header.counts[0].bit_length(), [], 0
    for count, above, (prob, backoff) in zip(counts[1:], [*counts[2:], None], values):
        pointer = BitField(word_bits + prob.bits + backoff.bits, (above or 0).bit_length(), 0)
        if above is not None and header.has_pointer_tables:
            pointer = _read_pointer_table(cursor, pointer, count, above)
        width = pointer.offset + pointer.bits
        start = 8 * cursor.skip(((count + 1) * width + 7) // 8 + 8)
        shapes.append(TrieShape(start, width, count, word_bits, prob, backoff, pointer, directory))
        directory += _blocks(shapes[-1])
    return shapes


def _read_pointer_table(
    cursor: SectionReader, pointer: BitField, count: int, above: int
) -> BitField:
    """As many high bits are left out of the records as saves the most room."""
    start, (_, most_left_out) = cursor.position, cursor.array(2, np.uint8).tolist()
    choices = range(pointer.bits, max(pointer.bits - most_left_out, 0) - 1, -1)
    bits = min(choices, key=lambda bits: 64 * (above >> bits) + (count + 1) * bits)
    cursor.skip(8 * ((above >> bits) + 1) + 13)
    return BitField(pointer.offset, bits, start + -start % 8 + 8)


def _blocks(shape: TrieShape) -> int:
    return (shape.size >> _BLOCK_BITS) + 2 if shape.pointer.table else 0


def directory_of(data: U8, shapes: list[TrieShape]) -> U32:
    """It spares a search through a whole pointer table. Its entries never point beyond that."""
    parts = [np.empty(0, np.uint32)]
    for shape, above in pairwise(shapes):
        if start := shape.pointer.table:
            table = data[start:][: 8 * ((above.size >> shape.pointer.bits) + 1)].view(np.uint64)
            blocks = np.minimum(table[1:], shape.size + 1).astype(np.int64)
            blocks = -(-blocks >> _BLOCK_BITS)  # The first block that starts at or after each.
            parts.append(np.bincount(blocks, minlength=_blocks(shape)).cumsum(dtype=np.uint32))
    return np.concatenate(parts)
