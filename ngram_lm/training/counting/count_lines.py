"""Parses the lines of a count file, in a compiled loop: some words, then how often they occur."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.arrays.limits import MAX_ORDER, MAX_TOKEN_BYTES, require_within
from ngram_lm.runtime.kernels import I64, U8, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import choose, load64, on_stack, trailing_zeros
from ngram_lm.runtime.tasks.columns import Column
from ngram_lm.text.lexicon import ROW_END, Lexicon
from ngram_lm.text.spans import LF, Spans, leading_bytes
from ngram_lm.training.counting.count_layouts import CountLines, Layout

MAX_TOTAL = 2**53  # Up to here, float64 holds every whole number.

_ZERO, _LESS_THAN, _COMMA, _TAB = b"0<,\t"
_COUNT_FIRST, _BY_YEAR = Layout.COUNT_FIRST.value, Layout.BY_YEAR.value
_BOS, _UPPER_BOS, _EOS, _UPPER_EOS = (
    np.uint64(int.from_bytes(marker, "little")) for marker in (b"<s>", b"<S>", b"</s>", b"</S>")
)
_NO_COUNT, _NO_WORDS, _TOO_LONG, _TOO_LARGE = 1, 2, 3, 4
_EXPECTED = {
    Layout.COUNT_LAST: "a line of a count file ends in a whole number",
    Layout.COUNT_FIRST: "the lines of this count file start with a whole number",
    Layout.BY_YEAR: "the lines of Google Books have whole numbers after a year",
}
_CAUSES = {
    _NO_WORDS: "there are no words before the count",
    _TOO_LONG: f"an n-gram can have at most {MAX_ORDER} words",
    _TOO_LARGE: f"the count is over the limit of {MAX_TOTAL:,}",
}


@dataclass(frozen=True)
class CountRows:
    """N-grams with their counts, shortest first. One may occur in several rows."""

    tokens: Column  # Each n-gram's word ids, and then a stop, which is higher than any of them.
    counts: Column
    sizes: list[int]  # How many rows there are of order 1, of order 2, and so on.

    def of_order(self, order: int) -> tuple[slice, slice]:
        """Where its rows lie in `tokens` and in `counts`."""
        before, size = self.sizes[: order - 1], sum(self.sizes[order - 1 : order])
        first_token, first_row = sum(n * rows for n, rows in enumerate(before, 2)), sum(before)
        return (
            slice(first_token, first_token + size * (order + 1)),
            slice(first_row, first_row + size),
        )

    def table(self, order: int) -> U32:
        """Its tokens, with a row for each n-gram."""
        return self.tokens[self.of_order(order)[0]].reshape(-1, order + 1)


@dataclass(frozen=True)
class Parsed:
    rows: CountRows
    spelling: bytes  # The words that the ids stand for, each followed by LF.
    misplaced: int  # Lines that were left out, as they reach across the end of a sentence.
    tagged: int = 0  # Those that were left out as copies with part-of-speech tags.


class _Ngrams(NamedTuple):
    """In a sorted file, a line mostly begins with the words of the one before."""

    counts: I64
    orders: U8
    shared: U8  # How many such words it has. They are not looked up again.


def parse_counts(block: CountLines) -> Parsed:
    """Lines with a count of 0 are left out."""
    name, lines, layout = block
    spans = Spans.of(lines.text)
    found = _Ngrams._make(np.empty(len(lines.numbers), x) for x in (np.int64, np.uint8, np.uint8))
    size, misplaced, line, fault = _parse(
        spans.text, layout.value, spans.starts, spans.ends, *found
    )
    if fault:
        text = lines.text.split(b"\n")[line].decode()
        cause = _CAUSES.get(fault, f"{_EXPECTED[layout]}, and this one does not")
        raise InputError(f"{name}, line {lines.numbers[line]}: {cause}: {text[:80]!r}")
    counts, orders, shared = found = _Ngrams._make(column[:size] for column in found)
    sizes = np.bincount(orders).tolist()[1:]
    first_tokens = [0, *accumulate(n * rows for n, rows in enumerate(sizes, 2))]
    words = spans[: int(orders.sum() - shared.sum())]
    lexicon = Lexicon(min(len(words), 1 << 15))
    longest = int((words.ends - words.starts).max(initial=0))
    require_within(MAX_TOKEN_BYTES, longest, f"{name}: a word's length in bytes", "is it damaged?")
    rows = CountRows(np.empty(first_tokens[-1], np.uint32), np.empty(size, np.int64), sizes)
    cursors = np.array(first_tokens), np.array([0, *accumulate(sizes)])
    _group_by_order(lexicon.add(words), *found, *cursors, rows.tokens[:], rows.counts[:])
    # Fresh memory is slow, so the rows wait in the narrowest types. The stop stays the highest id.
    id_type = np.promote_types(np.min_scalar_type(len(lexicon)), np.uint16)
    count_type = np.min_scalar_type(counts.max(initial=0))
    narrow = CountRows(rows.tokens[:].astype(id_type), rows.counts[:].astype(count_type), sizes)
    return Parsed(narrow, lexicon.spelling, misplaced)


@routine
def _whole_number(text: bytes, start: Any, end: Any) -> int:
    """-1 for anything else. A number over the limit does not grow further."""
    value = 0
    for position in range(start, end):
        digit = text[position] - _ZERO
        if not 0 <= digit <= 9:
            return -1
        value = min(10 * value + digit, MAX_TOTAL + 1)
    return value


@routine
def _is_misplaced(text: bytes, start: Any, end: Any, is_first: bool, is_last: bool) -> bool:
    word = leading_bytes(text, start, np.int64(end) - np.int64(start))
    is_bos, is_eos = (word == _BOS) | (word == _UPPER_BOS), (word == _EOS) | (word == _UPPER_EOS)
    return (is_bos and not is_first) or (is_eos and not is_last)


@routine
def _first_difference(text: bytes, earlier: Any, start: Any, end: Any) -> Any:
    """Where the text from `start` stops repeating that from `earlier`, or a place from `end` on."""
    position, distance = np.int64(start), np.int64(start) - np.int64(earlier)
    while position < end:
        difference = load64(text, position) ^ load64(text, position - distance)
        if difference:
            return position + (np.int64(trailing_zeros(difference)) >> 3)
        position += 8
    return position


@routine
def _sum_of_matches(text: bytes, starts: U32, ends: U32, first: int, end: int) -> int:
    """Of the spans `year,matches,books`; or -1."""
    total = 0
    for i in range(first, end):
        before, after = np.int64(starts[i]), np.int64(ends[i]) - 1
        while before < after and text[before] != _COMMA:
            before += 1
        while after > before and text[after] != _COMMA:
            after -= 1
        matches = _whole_number(text, before + 1, after)
        if matches < 0 or before + 1 >= after:
            return -1
        total = min(total + matches, MAX_TOTAL + 1)
    return total if first < end else -1


@routine
def _fields(
    text: bytes, starts: U32, ends: U32, layout: int, first: int, end: int
) -> tuple[int, int, int]:
    """Of a line's spans, the first word and the end of the words; and the count, or -1."""
    if layout == _COUNT_FIRST:
        return first + 1, end, _whole_number(text, starts[first], ends[first])
    if layout != _BY_YEAR:
        last = np.uint64(end - 1)
        return first, end - 1, _whole_number(text, starts[last], ends[last])
    year = first + 1
    while year < end and text[starts[year] - 1] != _TAB:
        year += 1
    if 3 <= end - year <= 4 and _whole_number(text, starts[year], ends[year]) >= 0:
        return first, year, _whole_number(text, starts[year + 1], ends[year + 1])
    return first, year, _sum_of_matches(text, starts, ends, year, end)


@kernel
def _parse(
    text: bytes,
    layout: int,
    starts: Out[U32],
    ends: Out[U32],
    counts: Out[I64],
    orders: Out[U8],
    shared: Out[U8],
) -> tuple[int, int, int, int]:
    """Leaves in the spans only the words that a line does not share with the one before.

    Returns how many rows there are, how many were misplaced, the line reached, and any fault.
    """
    row = misplaced = line = first = kept = previous_start = previous_order = 0
    while first < len(starts):
        end, has_tags = first, False
        while text[starts[np.uint64(end)]] != LF:
            has_tags |= text[starts[np.uint64(end)]] == _LESS_THAN
            end += 1
        if end > first:
            first, stop, count = _fields(text, starts, ends, layout, first, end)
            order = stop - first
            if count < 0:
                return row, misplaced, line, _NO_COUNT
            if count > MAX_TOTAL:
                return row, misplaced, line, _TOO_LARGE
            if order > MAX_ORDER or not (order or layout == _COUNT_FIRST):  # A counted empty line.
                return row, misplaced, line, _TOO_LONG if order else _NO_WORDS
            for i in range(first, first + order * has_tags):
                if count and _is_misplaced(text, starts[i], ends[i], i == first, i == stop - 1):
                    count, misplaced = 0, misplaced + 1
            if count and order:
                start, repeated = int(starts[np.uint64(first)]), 0
                differs_at = _first_difference(text, previous_start, start, ends[stop - 1] + 1)
                for i in range(order):
                    to, source = np.uint64(kept), np.uint64(first + i)
                    is_shared = (ends[source] < differs_at) & (i < previous_order)
                    starts[to], ends[to] = starts[source], ends[source]
                    kept, repeated = kept + 1 - is_shared, repeated + is_shared
                if repeated == order == previous_order:  # Such as the next year of one n-gram.
                    counts[row - 1] = min(counts[row - 1] + count, MAX_TOTAL + 1)
                else:
                    counts[row], orders[row], shared[row] = count, order, repeated
                    row, previous_start, previous_order = row + 1, start, order
        first, line = end + 1, line + 1
    return row, misplaced, line, 0


@kernel
def _group_by_order(
    ids: U32,
    counts: I64,
    orders: U8,
    shared: U8,
    next_tokens: Out[I64],
    next_rows: Out[I64],
    grouped_ids: Out[U32],
    grouped_counts: Out[I64],
) -> None:
    source, last, ngram = 0, len(ids) - 1, on_stack(MAX_ORDER)
    for row in range(len(counts)):
        order = np.int64(orders[row])
        grouped_counts[next_rows[order - 1]], target = counts[row], next_tokens[order - 1]
        for i in range(order):
            is_new = i >= shared[row]
            ngram[i] = choose(is_new, np.int64(ids[np.uint64(min(source, last))]), ngram[i])
            grouped_ids[np.uint64(target + i)], source = ngram[i], source + is_new
        grouped_ids[np.uint64(target + order)] = ROW_END
        next_rows[order - 1], next_tokens[order - 1] = next_rows[order - 1] + 1, target + order + 1
