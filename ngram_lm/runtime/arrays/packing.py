"""Tokens packed in as few bits as they need, so that one load brings several as a sort key."""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import U8, U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import bit_length, load64, prefetch
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.runtime.tasks.workspace import Workspace

BITS_A_LOAD = 57  # A load starts on a byte, so up to seven of its bits are not wanted.

_GROUP = 64  # So many tokens fill a whole number of uint64s.
_PADDING = 2 * _GROUP
_ONE = np.uint64(1)


class PackedTokens(NamedTuple):
    """A token is stored plus one, and a stop as 0, so that a window sorts before longer ones.

    The last token has the lowest bits. In a key, the first is thus the most significant.
    """

    data: U8
    bits: int  # Of each token.
    size: int  # The number of tokens, with some stops after the last.

    def field(self, offset: int, width: int) -> "TokenField":
        """The `width` tokens that lie `offset` tokens after a window's start."""
        lowest_bits = sum(1 << self.bits * i for i in range(width))
        highest_bits = lowest_bits << self.bits - 1
        origin = (self.size - offset - width) * self.bits
        return TokenField(
            self.data, self.bits, width, origin, highest_bits, highest_bits - lowest_bits
        )


class TokenField(NamedTuple):
    data: U8
    bits: int
    width: int
    origin: int  # Its lowest bit, for a window at position 0.
    highest_bits: int  # A mask of each token's highest bit,
    other_bits: int  # and one of the rest.

    @routine
    def prefetch(self, position: Any) -> None:
        first_byte = (self.origin - np.int64(position) * self.bits) >> 3
        prefetch(self.data, first_byte)
        prefetch(self.data, first_byte + 7)  # One load in nine reaches into the next cache line.

    @routine
    def read(self, position: Any) -> Any:
        """A uint64 with the field in its lowest bits."""
        bit = self.origin - np.int64(position) * self.bits
        return load64(self.data, bit >> 3) >> np.uint64(bit & 7)

    @routine
    def cut(self, read: Any) -> Any:
        """Just the field, with zeros from its first stop on. All its tokens are tested at once."""
        highest, others = np.uint64(self.highest_bits), np.uint64(self.other_bits)
        tokens = read & (highest | others)
        stops = ~((tokens & others) + others | tokens) & highest
        after_stop = np.uint64(bit_length(stops))
        return tokens >> after_stop << after_stop

    @routine
    def in_common(self, difference: Any) -> int:
        """How many tokens two fields share, given their XOR. Negative if it is longer than one."""
        reciprocal = 2**16 // max(self.bits, 1) + 1  # Divides small numbers by multiplying.
        return (self.width * self.bits - bit_length(difference)) * reciprocal >> 16


def pack_tokens(tokens: U32, alphabet: int, stop: int, workspace: Workspace) -> PackedTokens:
    bits, groups = alphabet.bit_length(), (len(tokens) + _PADDING) // _GROUP + 1
    cells = np.zeros(groups * bits + 1, np.uint64)

    def pack(span: slice) -> None:
        end = groups - span.start // _GROUP
        _pack(tokens[span], stop, bits, cells[(groups + span.stop // -_GROUP) * bits : end * bits])

    workspace.run(pack, spans(len(tokens), _GROUP * (workspace.block // 8 + 1)))
    return PackedTokens(cells.view(np.uint8), bits, groups * _GROUP)


@kernel
def _pack(tokens: U32, stop: int, bits: int, cells: Out[U64]) -> None:
    """The first token gets the highest bits of the last cell."""
    bit, cell = 64 * len(cells) - bits * len(tokens), np.uint64(0)
    for i in range(len(tokens)):
        token = tokens[np.uint64(len(tokens) - 1 - i)]
        code, shift = (np.uint64(token) + _ONE) * np.uint64(token != stop), bit & 63
        cell |= code << np.uint64(shift)
        cells[np.uint64(bit >> 6)] = cell
        cell = code >> _ONE >> np.uint64(63 - shift) if shift + bits >= 64 else cell
        bit += bits
