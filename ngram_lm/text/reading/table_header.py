"""Finds the header of a CSV or TSV file, below any title, comment or `sep=` line."""

import re
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES
from ngram_lm.text.reading.records import find_column, no_field

HEAD_LINES = 100  # The header is looked for in so many lines.


def _private_csv() -> Any:
    """A second instance of Python's parser, as its limit on a cell holds for all who share it."""
    spec: Any = find_spec("_csv")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE_BYTES)
    return module


csv = _private_csv()


class TableHeader(NamedTuple):
    """In a table that has none, it takes up no lines, and its names are numbers."""

    start: int  # Its first line, counted from 0.
    stop: int
    names: list[str]  # Without the empty ones at the end.
    delimiter: str
    is_comment: bool = False


def find_header(head: list[str], field: str, delimiters: str, name: str) -> TableHeader | None:
    """None for a file with nothing in it."""
    if hint := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\t]*\s*', head[0] if head else "", re.I):
        delimiters, head = hint[1], ["\n", *head[1:]]
    rows = [row for delimiter in delimiters for row in _possible_headers(head, delimiter)]
    if not rows or not re.search(f"[^\\s{re.escape(delimiters)}]", "".join(head)):
        return None
    named = [row for row in rows if find_column(field, row.names)]
    named.sort(key=lambda row: (row.is_comment, row.start))
    if field.isdecimal() and not any(_has_words_below(row, field, head) for row in named):
        return _numbered(head, bool(hint), field, delimiters, name)
    if not named:
        widest = min(rows, key=lambda row: (row.is_comment, -len(row.names), row.start))
        raise InputError(
            f"{name}, line {widest.start + 1}: {no_field(field, widest.names)}. If the table has no"
            " header, give the number of the column"
        )
    header = named[0]
    for later in named[1:]:  # A title may be the column's name too, in another case.
        is_wider = len(later.names) > len(header.names) and not later.is_comment
        if is_wider and field not in header.names and _fits_next_row(later, head):
            header = later
    if len(find_column(field, header.names)) > 1:
        raise InputError(f"{name}, line {header.start + 1}: several columns are named {field!r}")
    return header


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """A quote that a TSV file leaves open is an ordinary character."""
    quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    rows = csv.reader(lines, delimiter=delimiter, quoting=quoting)
    return [row for row in rows if any(map(str.strip, row))]


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r'[-+\s"]*\d[\d.,\s"]*', cell))


def _fits_next_row(header: TableHeader, head: list[str]) -> bool:
    below = _rows(head[header.stop :], header.delimiter)
    return not below or len(below[0]) >= len(header.names)


def _has_words_below(header: TableHeader, field: str, head: list[str]) -> bool:
    """A column may be named by a number. But a number above other numbers is only the first."""
    column, below = (
        find_column(field, header.names)[0],
        _rows(head[header.stop :], header.delimiter),
    )
    cells = (cell for row in below for cell in row[column : column + 1] if cell.strip())
    return len(header.names) < int(field) or not all(map(_is_number, cells))


def _numbered(
    head: list[str], has_hint: bool, field: str, delimiters: str, name: str
) -> TableHeader:
    """Of a table with no header. Its delimiter is the one that gives the most even rows."""

    def shape(delimiter: str) -> tuple[bool, int, int]:
        [(width, rows)] = Counter(map(len, _rows(head, delimiter))).most_common(1)
        text = "".join(head)
        is_punctuation = text.count(delimiter) == text.count(f"{delimiter} ")
        return width > 1 and (not is_punctuation or width >= int(field) > 1), rows, width

    delimiter = "\t" if delimiters[0] == "\t" else max(delimiters, key=lambda x: shape(x)[:2])
    width, (first, *below) = shape(delimiter)[2], _rows(head, delimiter)
    if not 1 <= int(field) <= width:
        raise InputError(f"{name} has no column {field}: its columns are numbered 1 to {width}")
    for top, *cells in zip(first, *below) if below else ():
        if top.strip() and not _is_number(top) and all(map(_is_number, cells)):
            raise InputError(
                f"{name} seems to have a header, with {top!r:.40} above a column of numbers, but a"
                f" number in {option('field')} is for a table with none; give the column's name"
            )
    return TableHeader(has_hint, has_hint, [str(number + 1) for number in range(width)], delimiter)


def _possible_headers(head: list[str], delimiter: str) -> Iterator[TableHeader]:
    """The rows that are wider than all just above them, so that no row of data is among them.

    A title such as `Survey, May 2020` does not count against a row with no space after its commas.
    """
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    start = widest = widest_unspaced = single_words = 0
    for cells in reader:
        names = [cell.strip() for cell in cells]
        while names and not names[-1]:
            names.pop()
        is_comment = bool(re.match(r"\s*(#|//)[^,;\t]", head[start]))
        is_spaced = head[start].count(delimiter) == head[start].count(f"{delimiter} ")
        above = widest if is_spaced else widest_unspaced
        is_in_a_list = len(names) == 1 and single_words > 1  # One such word may be a title.
        if names and (len(names) > above or above == 1) and not is_in_a_list:
            yield TableHeader(start, reader.line_num, names, delimiter, is_comment)
        single_words += len(names) == 1 and " " not in names[0] and not is_comment
        if not names:
            widest = widest_unspaced = 0
        elif not is_comment:
            width = len(names) - names[1:].count("")  # A heading may span several columns.
            widest = max(widest, width)
            widest_unspaced = max(widest_unspaced, 0 if is_spaced else width)
        start = reader.line_num
