"""Prints rows as aligned text, TSV, CSV or JSON Lines, a column and not a cell at a time."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import orjson

from ngram_lm.cli.alignment import Alignment
from ngram_lm.formats.output import escape_controls, writing
from ngram_lm.runtime.kernels import I64
from ngram_lm.text.spans import PADDING, concatenate, line_ends

_DECIMALS = 6
_AS_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_FORMULA = tuple("=+-@\t\r")
_NEEDS_QUOTES = {"table": re.compile('["\t\n\r]'), "csv": re.compile('[",\n\r]')}
# Finds the bytes, in a column of lines, that keep a line from going out as it is.
_SPECIAL_BYTES = {
    "table": b'"',
    "csv": b'",=+-@',
    "jsonl": bytes([*range(10), *range(11, 32)]) + b'"\\',
}


class Values(NamedTuple):
    """A column of strings or other JSON values. `rows` says which one each row has."""

    values: Sequence[Any]
    rows: Any = slice(None)


class Lines(NamedTuple):
    """A column of strings, as UTF-8 with LF after each."""

    text: bytes
    rows: Any = slice(None)


class Record(Values):
    """Further fields for each row of JSON Lines, as dictionaries."""


Cells = np.ndarray | Values | Lines


class _Pieces(NamedTuple):
    """A column's cells as spans of one text."""

    text: bytes
    starts: I64
    ends: I64

    @classmethod
    def of(cls, cells: Sequence[bytes]) -> "_Pieces":
        bounds = np.cumsum([0, *map(len, cells)])
        return cls(b"".join(cells), bounds[:-1], bounds[1:])

    def replaced(self, which: Any, others: "_Pieces") -> "_Pieces":
        starts, ends = self.starts.copy(), self.ends.copy()
        starts[which], ends[which] = others.starts + len(self.text), others.ends + len(self.text)
        return _Pieces(self.text + others.text, starts, ends)

    def taken(self, rows: Any) -> "_Pieces":
        return _Pieces(self.text, self.starts[rows], self.ends[rows])

    def strings(self) -> list[str]:
        cells = (self.text[start:end] for start, end in zip(self.starts, self.ends))
        return [
            escape_controls(cell).decode().replace("\n", "\\n").replace("\t", "\\t")
            for cell in cells
        ]


class Table:
    def __init__(self, file: IO[bytes], style: str) -> None:
        self.file, self.style = file, style
        self.is_aligned = style == "table" and file.isatty()

    def begin(self, names: list[str]) -> None:
        self.names, self._align = names, Alignment(names)
        if self.style != "jsonl" and not self.is_aligned:
            marker = codecs.BOM_UTF8 if self.style == "csv" else b""  # Tells Excel the encoding.
            self.write(marker + self.render([Values([name]) for name in names]))

    def write(self, rows: bytes) -> None:
        self.file.write(self._align(rows.decode()).encode() if self.is_aligned else rows)
        self.file.flush()

    def render(self, columns: list[Cells], rest: Record | None = None) -> bytes:
        """Rows for `write`. Threads may call this."""
        if self.is_aligned:
            cells = [self._pieces(name, x, b"").strings() for name, x in zip(self.names, columns)]
            return "".join("\t".join(row) + "\n" for row in zip(*cells)).encode()
        if self.style == "jsonl":
            keys = [orjson.dumps(name) + b":" for name in self.names]
            gaps = [b"{" + keys[0], *(b"," + key for key in keys[1:]), b"" if rest else b"}\n"]
        else:
            comma, ending = (b",", b"\r\n") if self.style == "csv" else (b"\t", b"\n")
            gaps = [b"", *[comma] * (len(columns) - 1), ending]
        pieces = list(map(self._pieces, self.names, columns, gaps[1:]))
        if gaps[0]:
            pieces.insert(0, _Pieces.of(gaps[:1]).taken(np.zeros_like(pieces[0].starts)))
        if rest:
            tails = (f",{_AS_JSON(x)[1:]}\n" if x else "}\n" for x in rest.values)
            pieces.append(_Pieces.of([tail.encode() for tail in tails]).taken(rest.rows))
        starts, ends = np.empty((2, len(pieces[0].starts), len(pieces)), np.int64)
        offset = 0
        for index, each in enumerate(pieces):
            starts[:, index], ends[:, index] = each.starts + offset, each.ends + offset
            offset += len(each.text)
        return concatenate(b"".join([*(each.text for each in pieces), PADDING]), starts, ends)

    def _pieces(self, name: str, column: Cells, gap: bytes) -> _Pieces:
        """Each cell with the gap that follows it."""
        if isinstance(column, Lines):
            return self._lines(column.text, gap).taken(column.rows)
        if isinstance(column, Values):
            return _Pieces.of([self._cell(x) + gap for x in column.values]).taken(column.rows)
        if column.dtype.kind != "f":
            return _whole_numbers(column, gap)
        if self.style == "jsonl":
            return _numbers(column, gap)
        if self.is_aligned:
            form = ".4g" if name == "probability" else ".3f"
            return _Pieces.of([b"" if x != x else format(x, form).encode() for x in column])
        with np.errstate(over="ignore"):
            pieces = _numbers(column if name == "probability" else column.round(_DECIMALS), gap)
        odd = np.flatnonzero(~np.isfinite(column))
        kinds = np.where(np.isnan(column[odd]), 0, 1 + (column[odd] < 0))
        return pieces.replaced(
            odd, _Pieces.of([x + gap for x in (b"", b"inf", b"-inf")]).taken(kinds)
        )

    def _lines(self, text: bytes, gap: bytes) -> _Pieces:
        ends, quote = line_ends(text), b'"' * (self.style == "jsonl")
        pieces = _regapped(text, ends, b"\n", quote + gap + quote, quote)
        special = np.zeros(256, np.bool_)
        special[list(_SPECIAL_BYTES[self.style])] = True
        found = np.flatnonzero(special.take(np.frombuffer(text, np.uint8)))
        odd = np.unique(np.searchsorted(ends, found, "right"))
        bounds = np.append(0, ends)
        lines = (
            text[start : end - 1] for start, end in zip(bounds[odd].tolist(), ends[odd].tolist())
        )
        return pieces.replaced(odd, _Pieces.of([self._cell(x.decode()) + gap for x in lines]))

    def _cell(self, value: Any) -> bytes:
        if self.style == "jsonl":
            return _AS_JSON(value).encode(errors="backslashreplace")
        text = value if isinstance(value, str) else "" if value is None else _AS_JSON(value)
        if self.style == "csv" and isinstance(value, str) and text.lstrip(" ").startswith(_FORMULA):
            text = "'" + text
        if not self.is_aligned and _NEEDS_QUOTES[self.style].search(text):
            text = '"' + text.replace('"', '""') + '"'
        return text.encode(errors="backslashreplace")


def _whole_numbers(column: np.ndarray, gap: bytes) -> _Pieces:
    """Most columns have few values, so each of those is printed only once."""
    if not len(column) or (high := int(column.max())) - (low := int(column.min())) > len(column):
        return _numbers(column, gap)
    values = np.arange(low, high + 1).astype(column.dtype)
    return _numbers(values, gap).taken(column.astype(np.int64) - low)


def _numbers(column: np.ndarray, gap: bytes) -> _Pieces:
    """orjson prints a whole array at compiled speed, with `null` for what is not finite."""
    text = (
        orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    )
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(","))[: len(column)] + 1
    return _regapped(text, ends, b",", gap)


def _regapped(text: bytes, ends: I64, old: bytes, new: bytes, lead: bytes = b"") -> _Pieces:
    """Cells that end at `ends` in the byte `old`, with `new` in its place. It ends in `lead`."""
    bounds = np.append(0, ends) + (len(new) - 1) * np.arange(len(ends) + 1)
    return _Pieces(lead + text.replace(old, new), bounds[:-1], bounds[1:])


@contextmanager
def open_table(output: Path, style: str, names: list[str] | None = None) -> Iterator[Table]:
    with writing(output) as file:
        table = Table(file, style)
        if names is not None:
            table.begin(names)
        yield table
