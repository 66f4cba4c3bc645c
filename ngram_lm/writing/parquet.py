"""Writes chosen rows of Parquet files, with all their columns."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from ngram_lm.errors import InputError
from ngram_lm.kernels import Bools
from ngram_lm.reading.parquet import pa, pq
from ngram_lm.reading.passage import Passage, by_size

_ROW_GROUP_BYTES = 1 << 25


def write_kept(chosen: Iterable[tuple[Passage, Bools]], file: IO[bytes]) -> None:
    batches = _kept_rows(chosen)
    if (first := next(batches, None)) is None:
        return
    with pq.ParquetWriter(file, first.schema) as writer:
        filled = filter(len, chain([first], batches))
        for group in by_size(filled, lambda batch: batch.nbytes, _ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(group))


def _kept_rows(chosen: Iterable[tuple[Passage, Bools]]) -> Iterator[pa.RecordBatch]:
    schema = None
    for passage, kept in chosen:
        if not isinstance(batch := passage.original, pa.RecordBatch):
            continue  # An empty file of another kind.
        if not batch.schema.equals(schema := batch.schema if schema is None else schema):
            raise InputError(
                f"{passage.source} has other columns than the input before it; give a folder as"
                " the output"
            )
        yield batch.filter(pa.array(kept))
