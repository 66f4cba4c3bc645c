"""Takes the documents out of Parquet, a part of a row group at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from ngram_lm.errors import InputError, NgramError, file_errors
from ngram_lm.text.reading.files import is_stream
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.records import document_rows, find_column, no_field

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ModuleNotFoundError:
    raise NgramError("Parquet needs pyarrow: `pip install 'ngram-lm[parquet]'`") from None

__all__ = ["pa", "parquet_passages", "pq"]

_MOST_ROWS = 2048  # In a batch. A file's own sizes say little where texts are repeated.


def parquet_passages(path: Path, name: str, options: TextOptions, size: int) -> Iterator[Passage]:
    """A passage's `lines` are row numbers. A file with no rows gives one, for its schema."""
    if is_stream(path):
        raise InputError(f"{name} is a pipe, but Parquet can be read only from a file")
    with file_errors(f"read {name}"), path.open("rb") as source, _damage(name):
        file = pq.ParquetFile(source, buffer_size=size, pre_buffer=False)
        column, first = _text_column(file.schema_arrow, str(options.field), name), 1
        for batch in _batches(file, size):
            yield Passage(
                partial(_text, batch.column(column), name, options),
                batch,
                name,
                range(first, first := first + len(batch)),
                document_starts=range(len(batch)),
                other_fields=partial(_other_fields, batch, column, name),
            )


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


def _text_column(schema: pa.Schema, field: str, name: str) -> int:
    if len(columns := find_column(field, schema.names)) != 1:
        problem = (
            f"several columns are named {field!r}" if columns else no_field(field, schema.names)
        )
        raise InputError(f"{name}: {problem}")
    kind = schema.types[columns[0]]
    values = kind.value_type if pa.types.is_dictionary(kind) else kind
    if str(values) not in ("string", "large_string", "string_view", "null"):
        raise InputError(f"{name}: the column {field!r} holds {kind}, which is not text")
    return columns[0]


def _batches(file: pq.ParquetFile, size: int) -> Iterator[pa.RecordBatch]:
    if not file.metadata.num_rows:
        yield pa.RecordBatch.from_pylist([], schema=file.schema_arrow)
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        rows = min(size * group.num_rows // max(group.total_byte_size, 1) + 1, _MOST_ROWS)
        yield from file.iter_batches(rows, row_groups=[index], use_threads=False)


def _text(column: pa.Array, name: str, options: TextOptions) -> bytes:
    with _damage(name):
        return document_rows(column.to_pylist(), options)


def _other_fields(batch: pa.RecordBatch, column: int, name: str) -> list[dict[str, Any]]:
    """Times and decimals become strings, and bytes become hexadecimal."""
    others = batch.select([at for at in range(batch.num_columns) if at != column])
    try:
        # Python's own times have no nanoseconds, and end in the year 9999.
        fields = (x.with_type(pa.string()) if _is_time(x.type) else x for x in others.schema)
        rows = pa.table(others).cast(pa.schema(fields)).to_pylist()
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise InputError(f"{name}: a column beside the text cannot be printed ({error})") from None
    return orjson.loads(orjson.dumps(rows, _as_string))


def _is_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_time(kind)


def _as_string(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
