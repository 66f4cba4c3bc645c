"""Writes a table of figures as Parquet."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO

import numpy as np

from ngram_lm.runtime.tasks.spool import Spool
from ngram_lm.text.reading.parquet import pa
from ngram_lm.text.writing.parquet import other_types, plain_type, row_groups
from ngram_lm.text.writing.tables import Cells, FurtherFields, Table, TextColumn, Values


class ParquetTable(Table):
    """The rows wait in a spool, since only the last one settles the types of JSON's fields."""

    style = "parquet"

    def __init__(self) -> None:
        self._spool, self._schemas = Spool[pa.Table](), list[pa.Schema]()

    @classmethod
    @contextmanager
    def writing(cls, file: IO[bytes]) -> Iterator["ParquetTable"]:
        table = cls()
        with closing(table._spool):
            yield table
            schemas = table._schemas or [table.render([Values([])] * len(table.names)).schema]
            with row_groups(schemas, file) as write:
                for rows in table._spool:
                    write(rows)

    def render(self, columns: list[Cells], rest: FurtherFields | None = None) -> pa.Table:
        with other_types():
            return pa.table(list(map(_as_arrow, columns)), self.names)

    def write(self, rows: pa.Table) -> None:
        if rows.schema not in self._schemas:
            self._schemas.append(rows.schema)
        if len(rows):
            self._spool.append(rows)


def _as_arrow(column: Cells) -> pa.Array:
    """NaN becomes null, and so does an empty object, which Parquet cannot store."""
    if isinstance(column, np.ndarray):
        return pa.array(column, pa.int64() if column.dtype.kind == "u" else None, from_pandas=True)
    values, rows = column.as_values() if isinstance(column, TextColumn) else column
    kind = pa.string() if isinstance(column, TextColumn) else None
    cells = (None if x == {} else x for x in values)
    array = values if isinstance(values, pa.Array) else pa.array(cells, kind)
    if str(array.type).endswith("_view"):  # Arrow cannot take from these.
        array = array.cast(plain_type(array.type))
    return array if rows is None else array.take(rows)
