"""Finds the tokens in UTF-8 text, and joins pieces of text, with no Python object per token.

Tokenised text has one form everywhere: ASCII white space or NUL separates tokens, LF ends a row
(a line, a record or a Python sentence), and CR ends a sentence inside a row.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import I64, U8, U32, U64, Bools, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import (
    between,
    bit_count,
    load64,
    store64,
    trailing_zeros,
)
from ngram_lm.runtime.tasks.caching import cached_property

SEPARATORS = b"\0\t\n\v\f\r "
LF, CR, SPACE = b"\n\r "
PADDING = bytes(64)  # Loops read up to 64 bytes at a time, and so past the end of the text.
ENDING = b"\n" + PADDING
MIXER = np.uint64(0x9E3779B97F4A7C15)

_SEPARATOR_BITS = sum(1 << byte for byte in SEPARATORS)
_BREAK_BITS = 1 << LF | 1 << CR
_ONE, _ALL = np.uint64(1), np.uint64(2**64 - 1)


@dataclass(frozen=True)
class Spans:
    """Where the tokens of a text lie. LF and CR count as tokens."""

    text: bytes  # With PADDING.
    starts: U32
    ends: U32

    @classmethod
    def of(cls, text: bytes, *, unusual_only: bool = False) -> "Spans":
        """Split text that ends in LF; or find just the tokens that are not plain ASCII."""
        starts, ends = np.empty((2, len(text) + 2), np.uint32)
        text += PADDING
        count = (_split_unusual if unusual_only else _split)(text, starts, ends)
        return cls(text, starts[:count], ends[:count])

    @classmethod
    def of_lines(cls, text: bytes) -> "Spans":
        """The words of a list that has LF after each."""
        bounds = line_bounds(text).astype(np.uint32)
        return cls(text + PADDING, bounds[:-1], bounds[1:] - 1)

    @classmethod
    def of_parts(cls, text: bytes, starts: I64, ends: I64) -> "Spans":
        """Any parts of a text that are not empty, with spaces for the breaks and NULs in them."""
        text = text.translate(bytes.maketrans(b"\0\r\n", b"   "))
        return cls(text + PADDING, starts.astype(np.uint32), ends.astype(np.uint32))

    @cached_property
    def keys(self) -> U64:
        keys = np.empty(len(self), np.uint64)
        _make_keys(self.text, self.starts, self.ends, keys)
        return keys

    @cached_property
    def is_break(self) -> Bools:
        return (self._first_bytes == LF) | (self._first_bytes == CR)

    @cached_property
    def row_ends(self) -> I64:
        """For each row, the number of spans up to its LF, with that one."""
        return np.flatnonzero(self._first_bytes == LF) + 1

    @cached_property
    def _first_bytes(self) -> U8:
        return np.frombuffer(self.text, np.uint8).take(self.starts)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> "Spans":
        return Spans(self.text, self.starts[index], self.ends[index])

    def token(self, index: int) -> str:
        return self.text[self.starts[index] : self.ends[index]].decode(errors="replace")


@routine
def is_separator(byte: int) -> bool:
    return byte <= SPACE and (_SEPARATOR_BITS >> byte) & 1 == 1


@routine
def split(text: bytes, starts: U32, ends: U32) -> int:
    """Compares 64 bytes at once. Each span is written first and then counted or not, unbranched."""
    size = len(text) - len(PADDING)
    count = start = 0
    for base in range(0, size, 64):
        candidates = between(text, base, 0, SPACE)
        candidates &= _ALL >> np.uint64(max(base + 64 - size, 0))
        while candidates:
            end = base + trailing_zeros(candidates)
            candidates &= candidates - _ONE
            byte = text[np.uint64(end)]
            if is_separator(byte):
                starts[np.uint64(count)], ends[np.uint64(count)] = start, end
                count += end > start
                start = end + 1
                starts[np.uint64(count)], ends[np.uint64(count)] = end, start
                count += (_BREAK_BITS >> byte) & 1
    return count


@kernel
def _split(text: bytes, starts: Out[U32], ends: Out[U32]) -> int:
    return split(text, starts, ends)


@kernel
def _split_unusual(text: bytes, starts: Out[U32], ends: Out[U32]) -> int:
    """Unusual bytes are those beyond ASCII, and the four controls at which `str.split` splits."""
    count = position = 0
    while position < len(text) - len(PADDING):
        found = between(text, position, 0x80, 0x7F)
        found |= between(text, position, 0x1C, 3)
        if not found:
            position += 64
            continue
        start = position = position + trailing_zeros(found)
        while start > 0 and not is_separator(text[start - 1]):
            start -= 1
        while not is_separator(text[position]):
            position += 1
        starts[count], ends[count] = start, position
        count += 1
    return count


@routine
def leading_bytes(text: Any, start: Any, length: Any) -> Any:
    """Up to eight bytes of text as a uint64."""
    return load64(text, start) & (_ALL >> np.uint64(64 - 8 * min(length, 8)))


@routine
def make_keys(text: bytes, starts: U32, ends: U32, keys: U64) -> None:
    """A token of up to eight bytes is its own key. A longer one's is a hash that begins in NUL."""
    for i in range(len(keys)):
        start, end = np.int64(starts[i]), np.int64(ends[i])
        key = leading_bytes(text, start, end - start)
        if end - start > 8:
            for position in range(start + 8, end, 8):
                key *= MIXER
                key ^= (key >> np.uint64(29)) ^ leading_bytes(text, position, end - position)
            key = ((key ^ (key >> np.uint64(32))) * MIXER | np.uint64(0x100)) & ~np.uint64(0xFF)
        keys[i] = key


@kernel
def _make_keys(text: bytes, starts: U32, ends: U32, keys: Out[U64]) -> None:
    make_keys(text, starts, ends, keys)


def concatenate(text: bytes | U8, starts: Any, ends: Any) -> bytes:
    """`b"".join(text[start:end] for ...)`, for text that ends in PADDING."""
    starts, ends = (np.ascontiguousarray(x, np.int64).ravel() for x in (starts, ends))
    size = int(ends.sum() - starts.sum())
    joined = np.empty(size + len(PADDING), np.uint8)
    _concatenate(np.frombuffer(text, np.uint8), starts, ends, joined)
    return joined[:size].tobytes()


@routine
def copy_text(source: Any, start: Any, end: Any, target: U8, position: Any) -> int:
    """Returns the position after the copy. Sixteen bytes go at once, so most words need no loop."""
    length = np.int64(end) - np.int64(start)
    done = 0
    while True:
        store64(target, position + done, load64(source, start + done))
        store64(target, position + done + 8, load64(source, start + done + 8))
        done += 16
        if done >= length:
            return position + length


@kernel
def _concatenate(text: U8, starts: I64, ends: I64, joined: Out[U8]) -> None:
    position = 0
    for i in range(len(starts)):
        position = copy_text(text, starts[i], ends[i], joined, position)


def line_ends(text: bytes | U8) -> I64:
    """The offset after each LF."""
    return np.flatnonzero(np.frombuffer(text, np.uint8) == LF) + 1


def line_bounds(text: bytes | U8) -> I64:
    """Where each line starts, and where the last one's LF ends."""
    return np.append(0, line_ends(text))


@kernel
def count_lines(text: bytes) -> int:
    count, whole = 0, len(text) // 64 * 64
    for base in range(0, whole, 64):
        count += bit_count(between(text, base, LF, 0))
    for i in range(whole, len(text)):
        count += text[i] == LF
    return count


@kernel
def count_tokens_and_separators(text: bytes) -> tuple[int, int]:
    """A token counts only if a separator follows it."""
    tokens, separators, was_separator = 0, 0, True
    for byte in text:
        tokens += is_separator(byte) & (not was_separator)
        was_separator = is_separator(byte)
        separators += was_separator
    return tokens, separators
