"""Takes the documents out of Parquet, a part of a row group at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson

from ngram_lm.errors import InputError, NgramError, file_errors
from ngram_lm.text.reading.files import is_stream, name_of
from ngram_lm.text.reading.folders import PartitionField, partition_of
from ngram_lm.text.reading.formats import first_bytes, refuse_binary
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Content, Passage
from ngram_lm.text.reading.records import (
    distinct_names,
    document_rows,
    find_column,
    no_field,
)
from ngram_lm.text.reading.signatures import SAMPLE_BYTES
from ngram_lm.text.token_ids import TokenIds, as_ids

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ModuleNotFoundError:
    raise NgramError("Parquet needs pyarrow: `pip install pyarrow`") from None

__all__ = ["ParquetInput", "opened", "other_columns", "pa", "parquet_passages", "pq"]

_MOST_ROWS = 2048  # In a batch.
_MOST_DELTA_ROWS = 64  # Where a text is stored as its difference from the one before.
_WORST_CASE = 4  # So many passages' worth are decoded at once, if each row has the longest text.


def parquet_passages(path: Path, name: str, options: TextOptions, size: int) -> Iterator[Passage]:
    """A passage's `lines` are row numbers. A file with no rows gives one, for its schema."""
    with opened(path, size) as file:
        place, first = _text_place(file.schema, str(options.field), name), 1
        for batch in file.batches():
            yield Passage(
                partial(_text, batch, place, name, options),
                batch,
                name,
                range(first, first := first + len(batch)),
                document_starts=range(len(batch)),
                other_fields=partial(_other_fields, batch, str(options.field), name),
            )


@contextmanager
def opened(path: Path, size: int = SAMPLE_BYTES) -> Iterator["ParquetInput"]:
    name = name_of(path)
    if is_stream(path):
        raise InputError(f"{name} is a pipe, but Parquet can be read only from a file")
    with file_errors(f"read {name}"), path.open("rb") as source, _damage(name):
        if not source.peek().startswith(b"PAR1"):
            refuse_binary(first_bytes(path), name, TextOptions())
        yield ParquetInput(source, partition_of(path), size)


class ParquetInput:
    """A file's own columns, and those that only its folders and pandas' metadata hold."""

    def __init__(self, source: IO[bytes], partition: tuple[PartitionField, ...], size: int) -> None:
        self._open = partial(pq.ParquetFile, source, buffer_size=size, pre_buffer=False)
        self._file, self._size = self._open(), size
        self.metadata = self._file.metadata
        self.schema, self._indexes = _with_range_indexes(self._file.schema_arrow, self.metadata)
        self._partition = [each for each in partition if each.name not in self.schema.names]
        for each in self._partition:
            kind = pa.int32() if each.is_number else pa.string()
            self.schema = self.schema.append(pa.field(each.name, kind))

    def batches(self) -> Iterator[pa.RecordBatch]:
        if not self.metadata.num_rows:
            yield pa.RecordBatch.from_pylist([], schema=self.schema)
        done = 0
        for index in range(self.metadata.num_row_groups):
            for batch in self._batches_of_group(index):
                rows = slice(done, done := done + len(batch))
                added = [pa.array(each[rows], pa.int64()) for each in self._indexes]
                for each in self._partition:
                    kind = self.schema.field(each.name).type
                    added.append(pa.repeat(pa.scalar(each.value, kind), len(batch)))
                yield pa.RecordBatch.from_arrays(batch.columns + added, schema=self.schema)

    def _batches_of_group(self, index: int) -> Iterator[pa.RecordBatch]:
        """A file's own sizes say little where texts are repeated, since it stores each once."""
        group, size = self.metadata.row_group(index), self._size
        rows = min(size * group.num_rows // max(group.total_byte_size, 1) + 1, _MOST_ROWS)
        columns = [group.column(at) for at in range(group.num_columns)]
        if any("DELTA_BYTE_ARRAY" in column.encodings for column in columns):
            rows = min(rows, _MOST_DELTA_ROWS)
        if min(rows, group.num_rows) * group.total_byte_size > _WORST_CASE * size:
            rows = min(rows, _WORST_CASE * size // (self._longest_row(index, columns) + 1) + 1)
        # Each batch that is read gets its own copy of a categorical column's whole dictionary.
        categorical = {x.name for x in self.schema if pa.types.is_dictionary(x.type)}
        copied = sum(x.total_uncompressed_size for x in columns if x.path_in_schema in categorical)
        at_once = rows * (1 + copied // size)
        for read in self._file.iter_batches(at_once, row_groups=[index], use_threads=False):
            for batch in _slices(read, rows):
                decoded = sum(_decoded(column).nbytes for column in batch.columns)
                yield from _slices(batch, len(batch) // max(decoded // size, 1) or 1)

    def _longest_row(self, index: int, columns: list[Any]) -> int:
        """In bytes, of what a row group's dictionaries hold. One row brings all of them along."""
        paths = [
            column.path_in_schema
            for column in columns
            if column.physical_type == "BYTE_ARRAY"
            and any("DICTIONARY" in each for each in column.encodings)
            and not any("DELTA" in each for each in column.encodings)
        ]
        if not paths:
            return 0
        file = self._open(metadata=self.metadata, read_dictionary=paths)
        first = next(file.iter_batches(1, row_groups=[index], columns=paths, use_threads=False))
        return sum(map(_longest_entry, first.columns))


def _with_range_indexes(schema: pa.Schema, metadata: Any) -> tuple[pa.Schema, list[range]]:
    """pandas saves an index of consecutive numbers as its bounds, which fit no choice of rows.

    One with a name becomes a column, and one without is forgotten.
    """
    with suppress(ValueError, LookupError, TypeError):
        pandas = json.loads((schema.metadata or {})[b"pandas"])
        (bounds,) = pandas["index_columns"]
        name, index = bounds["name"], range(bounds["start"], bounds["stop"], bounds["step"])
        is_kept = isinstance(name, str) and name not in schema.names
        is_kept &= len(index) == metadata.num_rows
        pandas["index_columns"] = [name] * is_kept
        if is_kept:
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            pandas["columns"].append({"name": name, "field_name": name, **types})
            schema = schema.append(pa.field(name, pa.int64()))
        notes = schema.metadata | {b"pandas": json.dumps(pandas)}
        return schema.with_metadata(notes), [index] * is_kept
    return schema, []


def _slices(batch: pa.RecordBatch, rows: int) -> Iterator[pa.RecordBatch]:
    return (batch.slice(start, rows) for start in range(0, len(batch), rows))


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _longest_entry(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        if not (entries := column.dictionary.cast(pa.large_binary())):
            return 0
        return int(np.diff(np.frombuffer(entries.buffers()[1], np.int64, len(entries) + 1)).max())
    if pa.types.is_struct(column.type):
        return sum(_longest_entry(column.field(at)) for at in range(column.type.num_fields))
    return _longest_entry(column.values) if hasattr(column, "values") else 0


@contextmanager
def _damage(name: str) -> Iterator[None]:
    try:
        yield
    except (NgramError, MemoryError):
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):
            raise
        cause = f"the Parquet data is cut short or damaged ({error})"
        raise InputError(f"cannot read {name}: {cause}") from error


def _text_place(fields: Any, field: str, name: str, outer: str = "") -> list[int]:
    """The number of its column, and then that of each struct's field on the way to it."""
    names = [each.name for each in fields]
    if len(found := find_column(field, names)) > 1:
        raise InputError(f"{name}: several columns are named {outer + field!r}")
    for at, each in enumerate(() if found else fields):
        if pa.types.is_struct(each.type) and field.startswith(start := f"{each.name}."):
            return [at, *_text_place(each.type, field.removeprefix(start), name, outer + start)]
    if not found:
        raise InputError(f"{name}: {no_field(outer + field, [outer + each for each in names])}")
    kind = fields[found[0]].type
    values = kind.value_type if pa.types.is_dictionary(kind) else kind
    if not _holds_ids(kind) and str(values) not in (
        "string",
        "large_string",
        "string_view",
        "null",
    ):
        raise InputError(f"{name}: the column {outer + field!r} holds {kind}, which is not text")
    return found


def _holds_ids(kind: pa.DataType) -> bool:
    return "list<" in str(kind).partition(" ")[0] and pa.types.is_integer(kind.value_type)


def _token_ids(column: pa.Array, name: str) -> TokenIds:
    ids, sizes = column.flatten(), column.value_lengths().fill_null(0)
    if ids.null_count:
        raise InputError(f"{name}: a list of token ids has a null in it")
    return TokenIds(as_ids(ids.to_numpy()), np.cumsum(sizes.to_numpy(), dtype=np.int64))


def _text(batch: pa.RecordBatch, place: list[int], name: str, options: TextOptions) -> Content:
    with _damage(name):
        column = batch.column(place[0])
        for at in place[1:]:
            column = column.flatten()[at]
        if _holds_ids(column.type):
            return _token_ids(column, name)
        return document_rows(_decoded(column).to_pylist(), options)


def other_columns(batch: pa.RecordBatch, field: str, with_text: bool) -> dict[str, pa.Array]:
    """A passage's `other_fields`, in their own types."""
    columns = dict(zip(distinct_names(batch.schema.names), batch.columns))
    return columns if with_text else _without(columns, _text_place(batch.schema, field, ""))


def _without(columns: dict[str, pa.Array], place: list[int]) -> dict[str, pa.Array]:
    """A struct goes too if it held nothing else."""
    name = list(columns)[place[0]]
    if place[1:]:
        struct = columns[name]
        names = distinct_names([each.name for each in struct.type])
        if rest := _without(dict(zip(names, struct.flatten())), place[1:]):
            rebuilt = pa.StructArray.from_arrays([*rest.values()], [*rest], mask=struct.is_null())
            return columns | {name: rebuilt}
    return {other: column for other, column in columns.items() if other != name}


def _other_fields(
    batch: pa.RecordBatch, field: str, name: str, with_text: bool = False
) -> list[dict[str, Any]]:
    """Times and decimals become strings, and bytes become hexadecimal."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(batch))]
    try:
        for key, column in other_columns(batch, field, with_text).items():
            # Python's own times have no nanoseconds, and end in the year 9999.
            printable = column.cast(pa.string()) if _is_time(column.type) else column
            for row, value in zip(rows, printable.to_pylist()):
                row[key] = value
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise InputError(f"{name}: a column beside the text cannot be printed ({error})") from None
    return orjson.loads(orjson.dumps(rows, _as_string))


def _is_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_time(kind)


def _as_string(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
