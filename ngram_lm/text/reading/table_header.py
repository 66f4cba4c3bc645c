"""Finds the header of a CSV or TSV file, below any title, comment or `sep=` line."""

import re
from collections.abc import Iterator
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

from ngram_lm.errors import InputError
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


class Header(NamedTuple):
    start: int  # Its first line, counted from 0.
    stop: int
    names: list[str]  # Without the empty ones at the end.
    delimiter: str
    is_comment: bool


def find_header(head: list[str], field: str, delimiters: str, name: str) -> Header | None:
    """None for a file with nothing in it."""
    if hint := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\t]*\s*', head[0] if head else "", re.I):
        delimiters, head = hint[1], ["\n", *head[1:]]
    rows = [row for delimiter in delimiters for row in _possible_headers(head, delimiter)]
    if not rows or not re.search(f"[^\\s{re.escape(delimiters)}]", "".join(head)):
        return None
    if not (named := [row for row in rows if find_column(field, row.names)]):
        widest = min(rows, key=lambda row: (row.is_comment, -len(row.names), row.start))
        raise InputError(f"{name}, line {widest.start + 1}: {no_field(field, widest.names)}")
    header = min(named, key=lambda row: (row.is_comment, field not in row.names, row.start))
    if len(find_column(field, header.names)) > 1:
        raise InputError(f"{name}, line {header.start + 1}: several columns are named {field!r}")
    return header


def _possible_headers(head: list[str], delimiter: str) -> Iterator[Header]:
    """The rows that are wider than all just above them, so that no row of data is among them.

    A title such as `Survey, May 2020` does not count against a row with no space after its commas.
    """
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    start = widest = widest_unspaced = 0
    for cells in reader:
        names = [cell.strip() for cell in cells]
        while names and not names[-1]:
            names.pop()
        is_comment = bool(re.match(r"\s*(#|//)[^,;\t]", head[start]))
        is_spaced = head[start].count(delimiter) == head[start].count(f"{delimiter} ")
        above = widest if is_spaced else widest_unspaced
        if names and (len(names) > above or above == 1):
            yield Header(start, reader.line_num, names, delimiter, is_comment)
        if not names:
            widest = widest_unspaced = 0
        elif not is_comment:
            width = len(names) - names[1:].count("")  # A heading may span several columns.
            widest = max(widest, width)
            widest_unspaced = max(widest_unspaced, 0 if is_spaced else width)
        start = reader.line_num
