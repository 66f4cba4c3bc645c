"""Finds the document, and so the file and the line, that a position of a shard lies in."""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.indexing.index_file import IndexFile
from ngram_lm.applications.indexing.shards import Shards
from ngram_lm.runtime.kernels import I64, Out, kernel
from ngram_lm.storage.compact.bits import read


class Documents(NamedTuple):
    files: np.ndarray[Any, np.dtype[np.object_]]
    lines: I64
    starts: I64  # The position of each one's first token,
    ends: I64  # and that after its last.


def locate(index: IndexFile, owners: I64, positions: I64) -> Documents:
    """`owners` has each position's shard. A `</s>` belongs to the document after it."""
    numbers, lines, starts, ends = np.empty((4, len(positions)), np.int64)
    _locate(index.shards, owners, positions, numbers, lines, starts, ends)
    files = index.files.take(index.file_ends.searchsorted(numbers, "right"), mode="clip")
    return Documents(files, lines, starts, ends)


@kernel
def _locate(
    shards: Shards,
    owners: I64,
    positions: I64,
    numbers: Out[I64],
    lines: Out[I64],
    starts: Out[I64],
    ends: Out[I64],
) -> None:
    for i, shard in enumerate(owners):
        first, column = shards.first_documents[shard], shards.starts[shard]
        document, size = 0, shards.first_documents[shard + 1] - first
        while size > 1:
            half = size >> 1
            document += half * (shards.number(column, document + half) <= positions[i])
            size -= half
        line_bit = shards.lines[shard] + document * shards.line_bits
        numbers[i], lines[i] = first + document, read(shards.data, line_bit, shards.line_bits)
        starts[i] = shards.number(column, document) + 1
        ends[i] = shards.number(column, document + 1)


def positions_at(index: IndexFile, owners: I64, slots: I64) -> I64:
    positions = np.empty_like(slots)
    _read_positions(index.shards, owners, slots, positions)
    return positions


@kernel
def _read_positions(shards: Shards, owners: I64, slots: I64, positions: Out[I64]) -> None:
    for i, shard in enumerate(owners):
        positions[i] = shards.number(shards.positions[shard], slots[i])
