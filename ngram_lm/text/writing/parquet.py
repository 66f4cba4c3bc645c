"""Writes chosen rows of Parquet files, with all their columns and nothing of the other rows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import Bools
from ngram_lm.text.reading.parquet import opened, pa, pq
from ngram_lm.text.reading.passage import Passage, by_size

_ROW_GROUP_BYTES = 1 << 25


def write_kept(
    chosen: Iterable[tuple[Passage, Bools]], sources: list[Path], file: IO[bytes]
) -> None:
    """With the columns of all the sources, and the compression of the first."""
    schemas, codec = [], None
    for path in sources:
        with opened(path) as source:
            schemas.append(source.schema)
            if codec is None and source.metadata.num_row_groups:
                codec = source.metadata.row_group(0).column(0).compression
    if not schemas:
        return
    schema = _joined(schemas)
    schema = pa.schema(map(_without_categories, schema), schema.metadata)
    compression = {None: "SNAPPY", "UNCOMPRESSED": "NONE", "UNKNOWN": "LZ4"}.get(codec, codec)
    with pq.ParquetWriter(file, schema, compression=compression) as writer:
        tables = (_fitted(_chosen_rows(*each), schema) for each in chosen if each[1].any())
        for group in by_size(tables, lambda table: table.nbytes, _ROW_GROUP_BYTES):
            columns = pa.concat_tables(group).columns
            writer.write_table(pa.table([_pruned_column(each) for each in columns], schema=schema))


@contextmanager
def _other_types() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, KeyError) as error:
        raise InputError(
            f"the inputs have other columns than one another, and these cannot be joined ({error});"
            " give a folder as the output"
        ) from None


def _joined(schemas: list[pa.Schema]) -> pa.Schema:
    """As Arrow joins tables: types are widened, and a column that a file lacks is null there."""
    first, *others = schemas
    if all(map(first.equals, others)):
        return pa.schema([_widened(field) for field in first], first.metadata) if others else first
    fields: dict[str, list[pa.Field]] = {}
    for field in (field for schema in schemas for field in schema):
        fields.setdefault(field.name, []).append(_widened(field).with_nullable(True))
    with _other_types():
        return pa.schema(map(_common_field, fields.values()), first.metadata)


def _common_field(fields: list[pa.Field]) -> pa.Field:
    """Arrow does not join a categorical column or a view with a plain one by itself."""
    if len({str(x.type).partition("<")[0] for x in fields} - {"null"}) > 1:
        fields = [field.with_type(_plain(field.type)) for field in fields]
    return pa.unify_schemas([pa.schema([x]) for x in fields], promote_options="permissive")[0]


def _plain(kind: pa.DataType) -> pa.DataType:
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
    with _other_types():
        columns = [
            table[x.name].cast(x.type) if x.name in own else pa.nulls(len(table), x.type)
            for x in schema
        ]
    return pa.table(columns, schema=schema)


def _pruned_column(column: pa.ChunkedArray) -> Any:
    if "dictionary<" not in str(getattr(column.type, "storage_type", column.type)):
        return column
    with _other_types():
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
