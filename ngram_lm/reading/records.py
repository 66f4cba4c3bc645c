"""Takes the documents out of JSON Lines, CSV and TSV."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import orjson

from ngram_lm.arrays.limits import MAX_LINE_BYTES
from ngram_lm.errors import InputError
from ngram_lm.reading.files import Lines
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.passage import Passage, as_rows
from ngram_lm.reading.unwrap import unwrap


def json_passages(blocks: Iterable[Lines], name: str, options: TextOptions) -> Iterator[Passage]:
    for block in blocks:
        originals = block.original.splitlines(True)
        lines: Sequence[int] = block.numbers
        if any(map(bytes.isspace, originals)):
            lines = [line for line, original in zip(lines, originals) if original.strip()]
            originals = list(filter(bytes.strip, originals))
        text, starts = partial(_parse, originals, lines, name, options), range(len(lines))
        others = partial(_without, options.field, originals)
        yield Passage(text, originals, name, lines, document_starts=starts, other_fields=others)


def _without(field: str | None, records: list[Any]) -> list[dict[str, Any]]:
    parsed = (json.loads(each) if isinstance(each, bytes) else each for each in records)
    return [{name: value for name, value in each.items() if name != field} for each in parsed]


def _parse(originals: list[bytes], lines: Sequence[int], name: str, options: TextOptions) -> bytes:
    try:
        return _as_rows(list(map(itemgetter(options.field), map(orjson.loads, originals))), options)
    except (ValueError, LookupError, TypeError, AttributeError):
        for line, original in zip(lines, originals):
            _require_document(original, options.field, f"{name}, line {line}")
        raise


def _require_document(original: bytes, field: str | None, place: str) -> None:
    try:
        record = orjson.loads(original)
    except orjson.JSONDecodeError as error:
        raise InputError(
            f"{place}: not a JSON record ({error.msg}, at column {error.colno}). --field reads"
            " one JSON object a line, or a file whose name ends in .csv or .tsv"
        ) from None
    if not isinstance(record, dict):
        raise InputError(f"{place}: --field needs a JSON object on each line") from None
    if not isinstance(record.get(field), str):
        raise _no_field(place, field, list(record)) from None


def _no_field(place: str, field: str | None, found: list[str]) -> InputError:
    names = ", ".join(map(repr, found)) or "none"
    return InputError(f"{place}: no text in a field {field!r}; the fields found are {names}")


def table_passages(
    blocks: Iterable[Lines], name: str, options: TextOptions, delimiters: str, size: int
) -> Iterator[Passage]:
    rows = _table_rows(blocks, name, options.field, delimiters)
    _, header, names = next(rows, (0, b"", []))
    while True:
        lines, originals, fields, used = [], [], [], 0
        for line, original, cells in rows:
            if len(cells) != len(names):
                found = f"{len(cells)} fields where the header has {', '.join(map(repr, names))}"
                raise InputError(f"{name}, line {line}: {found}")
            lines.append(line)
            originals.append(original)
            fields.append(dict(zip(names, cells)))
            used += len(original)
            if used >= size:
                break
        text = _as_rows(list(map(itemgetter(options.field), fields)), options)
        yield Passage(
            text,
            originals,
            name,
            lines,
            header=header,
            cells=fields,
            document_starts=range(len(lines)),
            other_fields=partial(_without, options.field, fields),
        )
        if used < size:
            return


def _table_rows(
    blocks: Iterable[Lines], name: str, field: str | None, delimiters: str
) -> Iterator[tuple[int, bytes, list[str]]]:
    """Each row's first line, its text and its cells, starting with the header."""
    taken: list[bytes] = []

    def lines() -> Iterator[str]:
        for block in blocks:
            for line in block.original.splitlines(True):
                taken.append(line)
                yield line.decode().replace("\0", " ")

    source, line = lines(), 1
    csv.field_size_limit(MAX_LINE_BYTES)
    try:
        header = next((text for text in source if text.strip("\r\n\t ,;")), None)
        if header is None:
            return
        line = len(taken)
        # Spreadsheets write semicolons in locales with a decimal comma.
        readings = {mark: next(csv.reader([header], delimiter=mark)) for mark in delimiters}
        mark = next((mark for mark, names in readings.items() if field in names), delimiters[0])
        if readings[mark].count(str(field)) != 1:
            raise _no_field(f"{name}, line {line}", field, readings[mark])
        yield line, taken[-1], readings[mark]
        line += 1
        taken.clear()
        for cells in csv.reader(source, delimiter=mark, strict=True):
            if any(map(str.strip, cells)):
                yield line, b"".join(taken), cells
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: a malformed row ({error})") from None


def _as_rows(documents: list[str], options: TextOptions) -> bytes:
    """One row for each document, with its lines as sentences."""
    return as_rows(documents, partial(_as_row, is_wrapped=options.unwrap))


def _as_row(document: str, is_wrapped: bool) -> str:
    row = document.replace("\r\n", "\r").replace("\n", "\r").removesuffix("\r")
    return "\r".join(unwrap(row.split("\r"))) if is_wrapped else row
