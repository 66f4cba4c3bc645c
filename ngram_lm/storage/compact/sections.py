"""What the header says about the sections of one order."""

from typing import NamedTuple

from ngram_lm.storage.compact.bits import LARGEST_SHIFT

_MOST_BLOCK_BITS = 6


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
            and self.block_bits <= _MOST_BLOCK_BITS
            and self.shift <= LARGEST_SHIFT
            and max(contexts, ngrams) <= 8 * self.block_bytes
        )
