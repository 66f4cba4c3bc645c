"""What the header says about the sections of one order, and how the tables are deflated."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import U8
from ngram_lm.storage.compact.bits import LARGEST_SHIFT

MOST_BLOCK_BITS = 6
_EFFORT = 4  # zlib's usual 6 takes three times as long, to save 3%.


class OrderHeader(NamedTuple):
    shapes: int  # The entries of each table.
    backoffs: int
    scales: int
    ratios: int
    block_bits: int  # log2 of the contexts in a block.
    shift: int  # Of the Golomb codes.
    block_bytes: int  # Of all the blocks.

    def entry_bits(self, ngrams: int) -> tuple[int, int]:
        """The widths of the directory's two numbers."""
        return ngrams.bit_length(), (8 * self.block_bytes).bit_length()

    def section_bytes(self, contexts: int, ngrams: int) -> list[int]:
        """Of the shapes, the values, the directory and the blocks."""
        blocks = -(-contexts >> self.block_bits)
        directory = -(-blocks * sum(self.entry_bits(ngrams)) // 8)
        values = self.backoffs + self.scales + self.ratios
        return [8 * self.shapes, 4 * values, directory, self.block_bytes]

    def fits(self, contexts: int, ngrams: int) -> bool:
        """Each context and each n-gram takes a bit at least, so no small file can claim many."""
        return (
            all(type(number) is int and number >= 0 for number in self)
            and self.block_bits <= MOST_BLOCK_BITS
            and self.shift <= LARGEST_SHIFT
            and max(contexts, ngrams) <= 8 * self.block_bytes
        )


def deflated(table: Any) -> U8:
    """The first bytes of all the items, then the second ones and so on, which are more alike."""
    planes = table.view(np.uint8).reshape(len(table), table.itemsize).T
    return np.frombuffer(zlib.compress(planes.tobytes(), _EFFORT), np.uint8)


def inflated(section: U8, size: int, item_bytes: int) -> U8 | None:
    """None if the section does not hold so many bytes."""
    stream = zlib.decompressobj()
    try:
        planes = np.frombuffer(stream.decompress(section.data, size + 1), np.uint8)
    except (zlib.error, OverflowError):
        return None
    return planes.reshape(item_bytes, -1).T.ravel() if stream.eof and len(planes) == size else None
