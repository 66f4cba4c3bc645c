"""Writes chosen rows of Parquet files, with all their columns."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import numpy as np

from ngram_lm.runtime.kernels import Bools
from ngram_lm.text.reading.parquet import pa, pq
from ngram_lm.text.reading.passage import Passage, by_size
from ngram_lm.text.writing.output import other_columns

_ROW_GROUP_BYTES = 1 << 25


def write_kept(chosen: Iterable[tuple[Passage, Bools]], file: IO[bytes]) -> None:
    tables = _kept_rows(chosen)
    if (first := next(tables, None)) is None:
        return
    with pq.ParquetWriter(file, first.schema) as writer:
        filled = filter(len, chain([first], tables))
        for group in by_size(filled, lambda table: table.nbytes, _ROW_GROUP_BYTES):
            writer.write_table(pa.concat_tables(group))


def _kept_rows(chosen: Iterable[tuple[Passage, Bools]]) -> Iterator[pa.Table]:
    schema = None
    for passage, kept in chosen:
        if not isinstance(batch := passage.original, pa.RecordBatch):
            continue  # An empty file of another kind.
        if not batch.schema.equals(schema := batch.schema if schema is None else schema):
            raise other_columns(passage.source)
        yield _chosen_rows(batch, kept)


def _chosen_rows(batch: pa.RecordBatch, kept: Bools) -> pa.Table:
    """Arrow's own `filter` does not take every type, but any can be sliced."""
    runs = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
    slices = (batch[start:end] for start, end in runs.tolist())
    return pa.Table.from_batches(slices, batch.schema).combine_chunks()
