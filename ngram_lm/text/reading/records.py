"""What the formats of records share. A record's text is a document, whose lines are sentences."""

from collections.abc import Iterable, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from ngram_lm.errors import InputError, file_errors, warn
from ngram_lm.text.reading.files import format_suffix, is_stream
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import PADDED_BREAK, encode_lines
from ngram_lm.text.reading.signatures import PARQUET_MAGIC


class RecordFormat(Enum):
    JSON_LINES = "JSON Lines"
    CSV = "CSV"
    TSV = "TSV"
    PARQUET = "Parquet"


FORMAT_OF_SUFFIX = {
    ".jsonl": RecordFormat.JSON_LINES,
    ".ndjson": RecordFormat.JSON_LINES,
    ".json": RecordFormat.JSON_LINES,
    ".csv": RecordFormat.CSV,
    ".tsv": RecordFormat.TSV,
    ".parquet": RecordFormat.PARQUET,
}


def record_format(path: Path) -> RecordFormat:
    """Told by the name. Failing that, it is Parquet if it starts so, and else JSON Lines."""
    if kind := FORMAT_OF_SUFFIX.get(format_suffix(path)):
        return kind
    if not is_stream(path):
        with file_errors(f"read {path}"), path.open("rb") as file:
            if file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC:
                return RecordFormat.PARQUET
    return RecordFormat.JSON_LINES


class BadRecords:
    """Stops at the first malformed record, or else counts those that are skipped."""

    def __init__(self, are_skipped: bool) -> None:
        self.are_skipped, self.count, self.first = are_skipped, 0, ""

    def add(self, place: str, problem: object) -> None:
        if not self.are_skipped:
            raise InputError(
                f"{place}: {problem}. To leave out such records, give --skip-bad-records"
            ) from None
        self.count += 1
        self.first = self.first or f"{place}: {problem}"

    def report(self, were_any_good: bool) -> None:
        if self.count and not were_any_good:
            raise InputError(f"no record could be read. The first is {self.first}")
        if self.count:
            records = "bad record" if self.count == 1 else "bad records"
            warn(f"skipped {self.count:,} {records}. The first is {self.first}")


def no_field(field: str | None, found: Iterable[object]) -> str:
    names = ", ".join(f"{name!r:.60}" for name in found) or "none"
    return f"there is no field {field!r}; the fields found are {names}"


def find_column(field: str, names: Sequence[str]) -> list[int]:
    """Where a table has this name; or else the same name in another case, or with spaces."""
    exact = [at for at, name in enumerate(names) if name == field]
    return exact or [at for at, name in enumerate(names) if _loose(name) == _loose(field)]


def _loose(name: str) -> str:
    return " ".join(name.split()).casefold()


def none_if_missing(value: Any) -> Any:
    """pandas marks a missing text with NaN or NA, and Python's `json` writes that NaN out."""
    is_nan = isinstance(value, float) and value != value
    return None if is_nan or type(value).__name__ == "NAType" else value


def require_document(value: Any, field: str | None) -> str | None:
    """A record's text. `None` is a text with no words."""
    if not isinstance(value := none_if_missing(value), str | None):
        raise InputError(f"the field {field!r} holds {value!r:.40}, which is not text")
    encode_lines([value or ""])
    return value


def document_rows(documents: Iterable[str | None], options: TextOptions) -> bytes:
    """A row for each document, with CR between its lines."""
    rows: Iterable[str] = ("" if text is None else text for text in documents)
    if options.unwrap:
        from ngram_lm.text.reading.unwrap import unwrap

        rows = ("\r".join(unwrap(_breaks_as_cr(text, "\r").split("\r"))) for text in rows)
    elif options.keep_empty_lines:
        rows = (_breaks_as_cr(text, PADDED_BREAK) for text in rows)
    else:  # A CRLF leaves an empty line, which is ignored.
        rows = [text.replace("\n", "\r") for text in rows]
    return encode_lines(rows)


def _breaks_as_cr(text: str, for_crlf: str) -> str:
    """A break at the very end starts no further line."""
    return text.removesuffix("\n").removesuffix("\r").replace("\r\n", for_crlf).replace("\n", "\r")
