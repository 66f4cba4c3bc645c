"""Takes the documents out of CSV and TSV."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from ngram_lm.text.reading.files import Lines
from ngram_lm.text.reading.folders import PartitionField
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage, by_size
from ngram_lm.text.reading.records import BadRecords, distinct_names, document_rows, find_column
from ngram_lm.text.reading.table_header import HEAD_LINES, TableHeader, csv, find_header

# Spreadsheets write semicolons in locales with a decimal comma.
_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;"}
_LOOK_AHEAD = 1000  # So many proper rows after a quote show that it opened no cell.


class _TableRow(NamedTuple):
    line: int
    original: bytes
    cells: list[str]


class _LineFeeder:
    """Hands out lines. When a row is cut off, the lines that were read beyond it go back."""

    def __init__(self, blocks: Iterable[Lines]) -> None:
        self._unread = chain.from_iterable(block.original.splitlines(True) for block in blocks)
        self._returned, self._taken = deque[bytes](), list[bytes]()
        self.line = 1  # Where the next row starts.

    def __iter__(self) -> "_LineFeeder":
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._unread)
        self._taken.append(line)
        return line.decode().replace("\0", " ")

    def give_back(self, kept: int) -> None:
        self._returned.extendleft(reversed(self._taken[kept:]))
        del self._taken[kept:]

    def cut(self) -> bytes:
        row, self.line = b"".join(self._taken), self.line + len(self._taken)
        self._taken.clear()
        return row


def table_passages(
    blocks: Iterable[Lines],
    name: str,
    options: TextOptions,
    form: str,
    partition: Sequence[PartitionField],
    size: int,
    bad: BadRecords,
) -> Iterator[Passage]:
    cursor, field = _LineFeeder(blocks), str(options.field)
    head = list(islice(cursor, HEAD_LINES))
    if (header := find_header(head, field, _DELIMITERS[form], name)) is None:
        return
    cursor.give_back(header.stop)
    first_row = b"".join(cursor.cut().splitlines(True)[header.start :])
    (column,) = find_column(field, header.names)
    rows = _rows(cursor, header, first_row, lambda line, why: bad.add(f"{name}, line {line}", why))
    names = header.names
    if added := [each for each in partition if each.name not in names]:
        cells = ["" if each.value is None else str(each.value) for each in added]
        rows = map(partial(_with_cells, _as_written(cells, header.delimiter), cells), rows)
        names, column = [each.name for each in added] + names, column + len(added)
        first_row = first_row and _as_written(names[: len(added)], header.delimiter) + first_row
    batches = by_size(rows, lambda row: len(row.original), size)
    for batch in chain([next(batches, [])], batches):  # A table with no rows still has a header.
        yield Passage(
            document_rows([row.cells[column] for row in batch], options),
            [row.original for row in batch],
            name,
            [row.line for row in batch],
            header=first_row,
            document_starts=range(len(batch)),
            other_fields=partial(_other_fields, batch, names, column),
        )


def _as_written(cells: list[str], delimiter: str) -> bytes:
    """With a delimiter after each."""
    special = {delimiter, *'"\r\n'}
    quoted = (x if special.isdisjoint(x) else '"' + x.replace('"', '""') + '"' for x in cells)
    return "".join(cell + delimiter for cell in quoted).encode()


def _with_cells(written: bytes, cells: list[str], row: _TableRow) -> _TableRow:
    """They come first, since a row may end in any number of empty cells."""
    return _TableRow(row.line, written + row.original, cells + row.cells)


def _other_fields(
    rows: list[_TableRow], names: list[str], column: int, with_text: bool = False
) -> list[dict[str, Any]]:
    others = [
        (key, at) for at, key in enumerate(distinct_names(names)) if with_text or at != column
    ]
    return [{key: row.cells[at] for key, at in others} for row in rows]


def _rows(
    cursor: _LineFeeder, header: TableHeader, first_row: bytes, reject: Callable[[int, str], None]
) -> Iterator[_TableRow]:
    delimiter, width = header.delimiter, len(header.names)
    unnamed = first_row.count(delimiter.encode(), len(first_row.rstrip(b",;\t| \r\n")))
    if delimiter == "\t":
        parse = partial(_tab_separated, cursor, width + unnamed)
    else:
        is_spaced = f"{delimiter} ".encode() in first_row
        reader = csv.reader(cursor, delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
        parse = reader.__next__
    while True:
        line = cursor.line
        try:
            cells = parse()
        except StopIteration:
            return
        except csv.Error as error:
            reject(line, f"a malformed row, probably with a quote that is not closed ({error})")
            cursor.give_back(1)
            cursor.cut()
            continue
        original = cursor.cut()
        if not any(map(str.strip, cells)) or (original == first_row and width > 1):
            continue  # A blank row, or the header again where files were concatenated.
        if len(cells) < width or any(map(str.strip, cells[width + unnamed :])):
            names = ", ".join(map(repr, header.names))
            usual = f"the header has {width} fields ({names})"
            usual = usual if first_row else f"most rows have {width} fields"
            reject(line, f"{usual}, but this row has {len(cells)}")
        else:
            yield _TableRow(line, original, cells)


def _tab_separated(cursor: _LineFeeder, width: int) -> list[str]:
    """Spreadsheets quote cells as in CSV. Other programs write a line for each row, quotes and all.

    The cells are read as quoted if that gives a proper row, unless it joins lines that are all
    proper rows themselves.
    """
    first = next(cursor)
    cells = first.rstrip("\r\n").split("\t")
    if '"' not in first:
        return cells
    joined, are_rows = 0, len(cells) == width > 1

    def continued() -> Iterator[str]:
        nonlocal joined, are_rows
        yield first
        for line in cursor:
            joined += 1
            are_rows &= line.count("\t") == width - 1 or line.isspace()
            if are_rows and joined > _LOOK_AHEAD:
                return
            yield line

    with suppress(csv.Error):
        quoted: list[str] = next(csv.reader(continued(), delimiter="\t", strict=True))
        if len(quoted) == width and not (joined and are_rows):
            return quoted
    cursor.give_back(1)
    return cells
