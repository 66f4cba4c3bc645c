"""Writes chosen rows of Parquet files, with all their columns and nothing of the other rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import Bools
from ngram_lm.text.reading.parquet import opened, pa, pq
from ngram_lm.text.reading.passage import Passage

_ROW_GROUP_BYTES = 1 << 25


@contextmanager
def copying_rows(
    sources: list[Path], file: IO[bytes]
) -> Iterator[Callable[[Passage, Bools], None]]:
    """With the columns of all the sources, and the compression of the first."""
    schemas, codec = [], None
    for path in sources:
        with opened(path) as source:
            schemas.append(source.schema)
            if codec is None and source.metadata.num_row_groups:
                codec = source.metadata.row_group(0).column(0).compression
    if not schemas:
        yield lambda _passage, _kept: None
        return
    compression = {None: "SNAPPY", "UNCOMPRESSED": "NONE", "UNKNOWN": "LZ4"}.get(codec, codec)
    with row_groups(schemas, file, compression) as write:
        yield lambda passage, kept: write(_chosen_rows(passage, kept)) if kept.any() else None


@contextmanager
def row_groups(
    schemas: list[pa.Schema], file: IO[bytes], compression: str | None = "SNAPPY"
) -> Iterator[Callable[[pa.Table], None]]:
    """Takes tables that have these schemas, and writes them when there are enough for a group."""
    schema = _joined(schemas)
    schema = pa.schema(map(_without_categories, schema), schema.metadata)
    group, size = list[pa.Table](), 0

    def flush() -> None:
        columns = pa.concat_tables(group).columns
        writer.write_table(pa.table([_pruned_column(each) for each in columns], schema=schema))
        group.clear()

    def write(table: pa.Table) -> None:
        nonlocal size
        group.append(_fitted(table, schema))
        if (size := size + table.nbytes) >= _ROW_GROUP_BYTES:
            size = 0
            flush()

    with other_types():
        writer = pq.ParquetWriter(file, schema, compression=compression)
    with writer:
        yield write
        if group:
            flush()


@contextmanager
def other_types() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, KeyError, OverflowError, UnicodeError) as error:
        raise InputError(
            f"the records have other columns than one another, or values that do not fit one"
            f" Parquet column ({error}); give a folder as the output, or keep to their own format"
        ) from None


def _joined(schemas: list[pa.Schema]) -> pa.Schema:
    """As Arrow joins tables: types are widened, and a column that a file lacks is null there."""
    first, *others = schemas
    if all(map(first.equals, others)):
        return pa.schema([_widened(field) for field in first], first.metadata) if others else first
    fields: dict[str, list[pa.Field]] = {}
    for field in (field for schema in schemas for field in schema):
        fields.setdefault(field.name, []).append(_widened(field).with_nullable(True))
    with other_types():
        return pa.schema(map(_common_field, fields.values()), first.metadata)


def _common_field(fields: list[pa.Field]) -> pa.Field:
    """Arrow does not join a categorical column or a view with a plain one by itself."""
    if len({str(x.type).partition("<")[0] for x in fields} - {"null"}) > 1:
        fields = [field.with_type(plain_type(field.type)) for field in fields]
    return pa.unify_schemas([pa.schema([x]) for x in fields], promote_options="permissive")[0]


def plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return kind.value_type
    return {"string_view": pa.string(), "binary_view": pa.binary()}.get(str(kind), kind)


def _widened(field: pa.Field) -> pa.Field:
    """Several files may have more categories than one of them could number."""
    if not pa.types.is_dictionary(kind := field.type):
        return field
    return field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))


def _without_categories(field: pa.Field) -> pa.Field:
    """polars lists those of an Enum in the metadata of its field, at any depth."""
    kind = field.type
    if pa.types.is_dictionary(kind):
        return field.remove_metadata()
    inner = [_without_categories(kind.field(at)) for at in range(kind.num_fields)]
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(inner))
    if pa.types.is_fixed_size_list(kind):
        return field.with_type(pa.list_(*inner, kind.list_size))
    lists = {pa.list_(pa.null()).id: pa.list_, pa.large_list(pa.null()).id: pa.large_list}
    return field.with_type(lists[kind.id](*inner)) if kind.id in lists else field


def _chosen_rows(passage: Passage, kept: Bools) -> pa.Table:
    """Arrow's own `filter` does not take every type, but any can be sliced."""
    batch: pa.RecordBatch = passage.original
    runs = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
    slices = (batch[start:end] for start, end in runs.tolist())
    return pa.Table.from_batches(slices, batch.schema).combine_chunks()


def _fitted(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema.equals(schema):
        return table
    own = {*table.schema.names}
    with other_types():
        columns = [
            table[x.name].cast(x.type) if x.name in own else pa.nulls(len(table), x.type)
            for x in schema
        ]
    return pa.table(columns, schema=schema)


def _pruned_column(column: pa.ChunkedArray) -> Any:
    if "dictionary<" not in str(getattr(column.type, "storage_type", column.type)):
        return column
    with other_types():
        # An empty slice is added so that even one chunk is copied, without what lies around it.
        return _pruned(pa.concat_arrays([*column.chunks, column.chunk(0)[:0]]))


def _pruned(array: pa.Array) -> pa.Array:
    """Each dictionary keeps only the entries that are used, in their order.

    A choice of rows still has the whole dictionary, and Parquet would write it all.
    """
    kind = array.type
    if pa.types.is_dictionary(kind):
        import pyarrow.compute as pc

        used = pc.unique(array.indices).drop_null().sort()
        indices = pc.index_in(array.indices, used).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(
            indices, array.dictionary.take(used), ordered=kind.ordered
        )
    if isinstance(array, pa.ExtensionArray):
        return pa.ExtensionArray.from_storage(kind, _pruned(array.storage))
    if not kind.num_fields:
        return array
    children = array.flatten() if pa.types.is_struct(kind) else [array.values]
    buffers = array.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(kind, len(array), buffers, children=list(map(_pruned, children)))
