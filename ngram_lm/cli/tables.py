"""Prints rows as aligned text, TSV, CSV or JSON Lines, a column and not a cell at a time."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from ngram_lm.cli.joining import Pieces, join
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.text.reading.files import format_suffix
from ngram_lm.text.writing.output import refuse_compressed_parquet, refuse_misnamed, writing
from ngram_lm.text.writing.tables import Cells, FurtherFields, Table, TextColumn, Values, sliced

_AS_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_STYLE_OF_SUFFIX = {
    ".csv": "csv",
    ".tsv": "table",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}
_MOST_ROWS = 1 << 20  # More than a passage of ordinary lines can have.
_FORMULA = tuple("=+-@\t\r")
_NEEDS_QUOTES = {"table": re.compile('["\t\n\r]'), "csv": re.compile('[",\n\r]')}
# Finds the bytes, in a column of lines, that keep a line from going out as it is.
_SPECIAL_BYTES = {
    "aligned": bytes([*range(10), *range(11, 32), 0x7F, 0xC2]),
    "table": b'"\t',
    "csv": b'",=+-@',
    "jsonl": bytes([*range(10), *range(11, 32)]) + b'"\\',
}


class TextTable(Table):
    def __init__(self, file: IO[bytes], style: str) -> None:
        self.file, self.style = file, "aligned" if style == "table" and file.isatty() else style
        self._header: list[Any] = []  # It waits, so that a refusal of the first rows comes alone.

    def begin(self, names: list[str]) -> None:
        super().begin(names)
        if self.style == "aligned":
            from ngram_lm.evaluation.reports.alignment import Alignment, shown

            self._align, self._shown = Alignment(names), shown
        elif self.style in ("table", "csv"):
            mark = codecs.BOM_UTF8 * (self.style == "csv")  # Tells Excel the encoding.
            self._header = [mark, *self.render([Values([name]) for name in names])]

    def write(self, rows: Iterable[memoryview]) -> None:
        header, self._header = self._header, []
        for part in chain(header, rows):
            is_aligned = self.style == "aligned"
            self.file.write(self._align(str(part, "utf-8")).encode() if is_aligned else part)
        self.file.flush()

    def render(
        self, columns: list[Cells], rest: FurtherFields | None = None
    ) -> Iterable[memoryview]:
        """The rows of a huge line are only printed as they are written, a slice at a time."""
        if not isinstance(first := columns[0], np.ndarray):
            first = first.rows
        if first is None or len(first) <= _MOST_ROWS:
            return [self._printed(columns, rest)]
        return (
            self._printed([sliced(x, span) for x in columns], rest and sliced(rest, span))
            for span in spans(len(first), _MOST_ROWS // 8)
        )

    def _printed(self, columns: list[Cells], rest: FurtherFields | None) -> memoryview:
        prepared = list(map(self._prepare, self.names, columns))
        if self.style != "jsonl":
            comma, ending = (b",", b"\r\n") if self.style == "csv" else (b"\t", b"\n")
            return join(prepared, [b"", *[comma] * (len(columns) - 1), ending])
        gaps = [b"{"]
        for name, column in zip(self.names, columns):
            quote = b'"' * isinstance(column, TextColumn)
            gaps[-1:] = gaps[-1] + _json(name) + b":" + quote, quote + b","
        gaps[-1] = gaps[-1].removesuffix(b",")
        if rest is None:
            return join(prepared, [*gaps[:-1], gaps[-1] + b"}\n"])
        tails = [b",%s" % _json(x)[1:-1] if x else b"" for x in rest.values]
        return join([*prepared, Pieces.of(tails, rest.rows)], [*gaps, b"}\n"])

    def _prepare(self, name: str, column: Cells) -> np.ndarray | Pieces:
        if isinstance(column, TextColumn):
            return self._lines(column)
        if isinstance(column, Values):
            return Pieces.of(list(map(self._cell, column.values)), column.rows)
        if column.dtype.kind == "b":
            return Pieces.of([b"false", b"true"], column.view(np.uint8))
        if column.dtype.kind == "f" and self.style == "aligned":
            form = ".4g" if name == "probability" else ".3f"
            return Pieces.of([b"" if x != x else format(x, form).encode() for x in column])
        if column.dtype.kind == "f" and (self.style == "jsonl" or name == "probability"):
            import orjson  # It prints a whole array exactly, with `null` for what is not finite.

            text = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)
            text = text if self.style == "jsonl" else text.replace(b"null", b"")
            return Pieces.ending_in(b",", text[1:-1] + b"," * bool(len(column)))
        return column

    def _lines(self, column: TextColumn) -> Pieces:
        """In JSON, without their quotes."""
        lines, special = Pieces.ending_in(b"\n", *column), np.zeros(256, np.bool_)
        special[list(_SPECIAL_BYTES[self.style])] = True
        found = np.flatnonzero(special.take(np.frombuffer(lines.text, np.uint8)))
        odd = np.unique(np.searchsorted(lines.ends, found))
        bounds = zip(lines.starts[odd].tolist(), lines.ends[odd].tolist())
        cells = [self._cell(lines.text[start:end].decode()) for start, end in bounds]
        return lines.replaced(odd, [x[1:-1] for x in cells] if self.style == "jsonl" else cells)

    def _cell(self, value: Any) -> bytes:
        if type(value) is int:  # The commonest value besides text, and slow to encode.
            return b"%d" % value
        if self.style == "jsonl":
            return _json(value)
        text = value if isinstance(value, str) else "" if value is None else _AS_JSON(value)
        if self.style == "aligned":
            return self._shown(text).encode()
        if self.style == "csv" and isinstance(value, str) and text.lstrip(" ").startswith(_FORMULA):
            text = "'" + text
        if _NEEDS_QUOTES[self.style].search(text):
            text = '"' + text.replace('"', '""') + '"'
        return text.encode(errors="backslashreplace")


def _json(value: Any) -> bytes:
    """Python writes NaN and Infinity, which are not JSON. They become null."""
    text = _AS_JSON(value)
    if "NaN" in text or "Infinity" in text:
        text = _AS_JSON(json.loads(text, parse_constant=lambda _: None))
    return text.encode(errors="backslashreplace")


def style_for(output: Path, given: str | None, usual: str = "table") -> str:
    """What `--format` says, or else the output's name."""
    fitting = [*_STYLE_OF_SUFFIX, *[".json"] * (given == "jsonl")]
    fix = ", which ends in .csv, .tsv, .jsonl or .parquet"
    refuse_misnamed(output, "a table", *fitting, fix=fix)
    if (style := given or _STYLE_OF_SUFFIX.get(format_suffix(output), usual)) == "parquet":
        refuse_compressed_parquet(output)
    return style


@contextmanager
def open_table(output: Path, style: str, names: list[str] | None = None) -> Iterator[Table]:
    with ExitStack() as stack:
        file = stack.enter_context(writing(output, is_parquet=style == "parquet"))
        table: Table = TextTable(file, style)
        if style == "parquet":
            from ngram_lm.text.writing.parquet_table import ParquetTable

            table = stack.enter_context(ParquetTable.writing(file))
        if names is not None:
            table.begin(names)
        yield table
        if isinstance(table, TextTable):
            table.write([])  # One without rows has its header too.
