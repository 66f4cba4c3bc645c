"""Parses the lines of a count file, in a compiled loop: some words, then how often they occur."""

import re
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
from ngram_lm.text.reading.files import Lines
from ngram_lm.text.spans import LF, Spans, leading_bytes

MAX_TOTAL = 2**53  # Up to here, float64 holds every whole number.

_HEADER = b"ngram\tcount\n"  # Of the table that `count` prints.
# Google Books gives an n-gram, a year, its occurrences and the number of books that have it.
_BY_YEAR = re.compile(rb"(?:[^\t\n]+\t[12]\d{3}\t\d+\t\d+\n){2}")
_ZERO, _LESS_THAN = b"0<"
_BOS, _UPPER_BOS, _EOS, _UPPER_EOS = (
    np.uint64(int.from_bytes(marker, "little")) for marker in (b"<s>", b"<S>", b"</s>", b"</S>")
)
_NO_COUNT, _NO_WORDS, _TOO_LONG, _TOO_LARGE = 1, 2, 3, 4
_CAUSES = {
    _NO_COUNT: "a line of a count file ends in a whole number, and this one does not",
    _NO_WORDS: "there are no words before the count",
    _TOO_LONG: f"an n-gram can have at most {MAX_ORDER} words",
    _TOO_LARGE: f"the count is over the limit of {MAX_TOTAL:,}",
}


@dataclass(frozen=True)
class Rows:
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


@dataclass(frozen=True)
class Parsed:
    rows: Rows
    spelling: bytes  # The words that the ids stand for, each followed by LF.
    misplaced: int  # Lines that were left out, as they reach across the end of a sentence.


class _Ngrams(NamedTuple):
    """In a sorted file, a line mostly begins with the words of the one before."""

    counts: I64
    orders: U8
    shared: U8  # How many such words it has. They are not looked up again.


def parse_counts(name: str, lines: Lines) -> Parsed:
    """Lines with a count of 0 are left out."""
    if lines.numbers[0] == 1 and _BY_YEAR.match(lines.text):
        raise InputError(
            f"{name} has a year and two counts on each line, as Google Books n-grams do; keep only"
            " the n-gram and its count, as `cut -f 1,3` does"
        )
    has_header = lines.numbers[0] == 1 and lines.text.startswith(_HEADER)
    spans = Spans.of(lines.text[len(_HEADER) - 1 :] if has_header else lines.text)
    found = _Ngrams._make(np.empty(len(lines.numbers), x) for x in (np.int64, np.uint8, np.uint8))
    size, misplaced, line, fault = _parse(spans.text, spans.starts, spans.ends, *found)
    if fault:
        text = lines.text.split(b"\n")[line].decode()
        raise InputError(f"{name}, line {lines.numbers[line]}: {_CAUSES[fault]}: {text[:80]!r}")
    counts, orders, shared = found = _Ngrams._make(column[:size] for column in found)
    sizes = np.bincount(orders).tolist()[1:]
    first_tokens = [0, *accumulate(n * rows for n, rows in enumerate(sizes, 2))]
    words = spans[: int(orders.sum() - shared.sum())]
    lexicon = Lexicon(min(len(words), 1 << 15))
    longest = int((words.ends - words.starts).max(initial=0))
    require_within(MAX_TOKEN_BYTES, longest, f"{name}: a word's length in bytes", "is it damaged?")
    rows = Rows(np.empty(first_tokens[-1], np.uint32), np.empty(size, np.int64), sizes)
    cursors = np.array(first_tokens), np.array([0, *accumulate(sizes)])
    _group_by_order(lexicon.add(words), *found, *cursors, rows.tokens[:], rows.counts[:])
    # Fresh memory is slow, so the rows wait in the narrowest types. The stop stays the highest id.
    id_type = np.promote_types(np.min_scalar_type(len(lexicon)), np.uint16)
    count_type = np.min_scalar_type(counts.max(initial=0))
    narrow = Rows(rows.tokens[:].astype(id_type), rows.counts[:].astype(count_type), sizes)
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


@kernel
def _parse(
    text: bytes,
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
            last = np.uint64(end - 1)
            count, order = _whole_number(text, starts[last], ends[last]), end - 1 - first
            if count < 0:
                return row, misplaced, line, _NO_COUNT
            if count > MAX_TOTAL:
                return row, misplaced, line, _TOO_LARGE
            if not 1 <= order <= MAX_ORDER:
                return row, misplaced, line, _TOO_LONG if order else _NO_WORDS
            for i in range(first, first + order * has_tags):
                if count and _is_misplaced(text, starts[i], ends[i], i == first, i == end - 2):
                    count, misplaced = 0, misplaced + 1
            if count:
                start, repeated = int(starts[np.uint64(first)]), 0
                differs_at = _first_difference(text, previous_start, start, starts[last])
                for i in range(order):
                    to, source = np.uint64(kept), np.uint64(first + i)
                    is_shared = (ends[source] < differs_at) & (i < previous_order)
                    starts[to], ends[to] = starts[source], ends[source]
                    kept, repeated = kept + 1 - is_shared, repeated + is_shared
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
