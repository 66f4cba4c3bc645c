"""Parses the lines of an ARPA section, in a compiled loop."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.kernels import F32, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import load64, trailing_zeros
from ngram_lm.text.spans import LF, PADDING, Spans

_PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b"+-.09e"
_INF, _INFINITY = (np.uint64(int.from_bytes(x, "little")) for x in (b"inf", b"infinity"))
_EACH_BYTE = np.uint64(0x0101010101010101)
_WRONG_LENGTH, _BAD_PROB, _BAD_BACKOFF, _POSITIVE = 1, 2, 3, 4
_ROUNDING = 0.001  # How far above 0 it may take a log probability.
_LEADING_SPACE = re.compile(rb"^[ \t\v\f]+", re.MULTILINE)
_AS_LETTERS = bytes.maketrans(b"\v\f", b"vf")


class Heading(NamedTuple):
    """Where an order's section begins. Its lines are counted from there, to fit in 32 bits."""

    file: str
    line: int


@dataclass(frozen=True)
class SectionText:
    """Some consecutive lines of n-grams of one order."""

    order: int
    heading: Heading
    first_line: int  # Counted from the heading.
    text: bytes


@dataclass(frozen=True)
class Entries:
    heading: Heading
    words: Spans  # The n-grams' words, end to end.
    log10_probs: F32
    log10_backoffs: F32  # NaN where a line has none.
    lines: U32  # Counted from the heading.


def _fields(text: bytes) -> Spans:
    """Unlike in a text, a form feed or a vertical tab is part of a word: `lmplz` writes such."""
    if b"\f" not in text and b"\v" not in text:
        return Spans.of(text)
    text = _LEADING_SPACE.sub(b"", text)
    spans = Spans.of(text.translate(_AS_LETTERS))
    return Spans(text + PADDING, spans.starts, spans.ends)


def parse_section(section: SectionText, log10_zero: float) -> Entries:
    """A value of `log10_zero` or less stands for probability 0."""
    spans, heading = _fields(section.text), section.heading
    most = len(spans) // (section.order + 2) + 1
    values, lines = np.empty(2 * most, np.float32), np.empty(most, np.uint32)
    fields = spans.text, spans.starts, spans.ends
    rows, fault = _parse(*fields, section.order, log10_zero, values, lines)
    if fault:
        line = section.text.split(b"\n")[lines[rows]].decode(errors="replace")
        cause = {
            _WRONG_LENGTH: f"a {section.order}-gram's line has a log probability, {section.order}"
            " word(s) and perhaps a back-off weight",
            _BAD_PROB: "the log probability is NaN or not a number",
            _BAD_BACKOFF: "a word too many, or a back-off weight that is NaN or not a number",
            _POSITIVE: (
                "a log probability cannot be above 0. If the file holds counts, as Onboard's"
                " models do, keep only its lines of n-grams, and train on them with"
                f" {option(counts=True)}"
            ),
        }[fault]
        number = heading.line + section.first_line + int(lines[rows])
        raise InputError(f"{heading.file}, line {number}: {cause}: {line[:80]!r}")
    probs, backoffs = values[: 2 * rows].reshape(-1, 2).T.copy()
    lines = lines[:rows] + np.uint32(section.first_line)
    return Entries(heading, spans[: rows * section.order], probs, backoffs, lines)


@kernel
def _parse(
    text: bytes,
    starts: Out[U32],
    ends: Out[U32],
    order: int,
    log10_zero: float,
    values: Out[F32],
    lines: Out[U32],
) -> tuple[int, int]:
    """Takes the numbers out of the spans, in place. Returns the rows done, and any fault."""
    row = line = first = kept = 0
    while first < len(starts):
        end = first
        while text[starts[np.uint64(end)]] != LF:
            end += 1
        lines[row] = line
        if end > first:
            if not order + 1 <= end - first <= order + 2:
                return row, _WRONG_LENGTH
            for column in range(end - first - order):
                field = first + column * (order + 1)
                values[2 * row + 1] = math.nan
                value = _number(text, np.int64(starts[field]), np.int64(ends[field]))
                if not value < 1e38:
                    return row, _BAD_PROB + column
                if value > _ROUNDING and not column:
                    return row, _POSITIVE
                values[2 * row + column] = value if value > log10_zero else -math.inf
            for i in range(first + 1, first + order + 1):
                to, source = np.uint64(kept), np.uint64(i)
                starts[to], ends[to] = starts[source], ends[source]
                kept += 1
            row += 1
        first, line = end + 1, line + 1
    return row, 0


@routine
def _eight_digits(text: bytes, position: int) -> tuple[Any, int]:
    """Up to eight digits, as if zeros made up the rest, and how many there are. No branches."""
    digits = load64(text, position) ^ _EACH_BYTE * np.uint64(_ZERO)
    others = ((digits + _EACH_BYTE * np.uint64(0x76)) | digits) & _EACH_BYTE * np.uint64(0x80)
    count = trailing_zeros(others) >> 3
    digits &= ((others & (~others + np.uint64(1))) >> np.uint64(7)) - np.uint64(1)
    digits = (digits * np.uint64(10) + (digits >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
    digits = (digits * np.uint64(100) + (digits >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    return (digits * np.uint64(10_000) + (digits >> np.uint64(32))) & np.uint64(0xFFFFFFFF), count


@routine
def _whole_number(text: bytes, position: int) -> tuple[float, float, int]:
    """A sign, the value of the digits after it, and the position after them."""
    sign = -1.0 if text[position] == _MINUS else 1.0
    position += (text[position] == _MINUS) | (text[position] == _PLUS)
    value = 0.0
    while _ZERO <= text[position] <= _NINE:
        value = 10 * value + (text[position] - _ZERO)
        position += 1
    return sign, value, position


@routine
def _number(text: bytes, start: Any, end: Any) -> float:
    """A decimal number or an infinity; NaN for anything else."""
    sign, value, position = _whole_number(text, start)
    has_digits = position > start and text[position - 1] >= _ZERO
    if text[position] == _POINT:
        position, scale, count = position + 1, 1.0, 8
        while count == 8:
            digits, count = _eight_digits(text, position)
            scale *= 1e-8
            value += np.int64(digits) * scale
            position += count
            has_digits |= count > 0
    if position < end and has_digits and text[position] | 0x20 == _E:
        exponent_sign, exponent, position = _whole_number(text, position + 1)
        has_digits = text[position - 1] <= _NINE and text[position - 1] >= _ZERO
        value *= 10.0 ** (exponent_sign * exponent)
    if not has_digits:
        word = load64(text, position) | _EACH_BYTE * np.uint64(0x20)
        is_short = end - position == 3 and word & np.uint64(0xFFFFFF) == _INF
        return (
            sign * math.inf if is_short or (end - position == 8 and word == _INFINITY) else math.nan
        )
    return sign * value if position == end else math.nan
