"""A column is an array, or a file that is read and written in slices like one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ngram_lm.runtime.kernels import I64
from ngram_lm.runtime.tasks.files import FileColumn as FileColumn
from ngram_lm.runtime.tasks.files import temporary_column


class Column(Protocol):
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> NDArray[Any]: ...
    def __setitem__(self, span: slice, values: NDArray[Any], /) -> None: ...


@dataclass(frozen=True)
class Joined:
    """Pieces of another column, read as if they lay end to end."""

    column: Column
    origins: I64  # Where each piece starts in that column.
    bounds: I64  # Where each starts here, and where the last one ends.
    shifts: I64 | None = None  # A number to add to each piece's values.

    @classmethod
    def of(cls, column: Column, span: slice) -> "Joined":
        return cls(column, np.array([span.start]), np.array([0, span.stop - span.start]))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.column.dtype

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def __getitem__(self, span: slice) -> NDArray[Any]:
        start, stop, _ = span.indices(len(self))
        pieces = []
        while start < stop:
            piece = self.bounds.searchsorted(start, "right") - 1
            end = min(int(self.bounds[piece + 1]), stop)
            gap = int(self.origins[piece] - self.bounds[piece])
            values = self.column[start + gap : end + gap]
            pieces.append(values if self.shifts is None else values + int(self.shifts[piece]))
            start = end
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, self.dtype), *pieces])

    def __setitem__(self, span: slice, values: NDArray[Any]) -> None:
        raise TypeError("a joined column is read-only")


class Ramp:
    """0, 1, 2 and so on, made only for the slices that are asked for."""

    def __init__(self, size: int) -> None:
        self.size = size

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, span: slice) -> NDArray[np.uint32]:
        return np.arange(*span.indices(self.size), dtype=np.uint32)


@dataclass(frozen=True)
class Allocator:
    """Makes columns: in a folder if it has one, else in memory. Tasks can take it along."""

    folder: str | None = None

    def column(self, size: int, dtype: DTypeLike) -> Column:
        if self.folder is None:
            return np.empty(size, dtype)
        return temporary_column(self.folder, size, np.dtype(dtype))

    def keep(self, values: NDArray[Any]) -> Column:
        if self.folder is None:
            return values
        column = self.column(len(values), values.dtype)
        column[:] = values
        return column


def concatenated(columns: Sequence[Column], allocator: Allocator) -> Column:
    """Columns that each fit in memory, as one."""
    joined, start = allocator.column(sum(map(len, columns)), columns[0].dtype), 0
    for column in columns:
        joined[start : start + len(column)] = column[:]
        start += len(column)
    return joined


def whole(column: Column) -> NDArray[Any]:
    """All of a column that `keep` made, for look-ups that touch a small part of it."""
    if isinstance(column, FileColumn):
        return np.asarray(np.memmap(column.path, column.dtype, "r"))
    return column[:]


def dense(column: Column, span: slice = slice(None)) -> NDArray[Any]:
    """A slice as kernels need it. A loaded model's columns are strided views."""
    return np.ascontiguousarray(column[span])


def aligned_zeros(size: int) -> NDArray[np.uint32]:
    """An array that starts on a cache line."""
    cells = np.zeros(size + 16, np.uint32)
    return cells[-cells.ctypes.data // 4 % 16 :][:size]


def item(column: Column, index: int) -> int:
    return int(column[index : index + 1][0])


def spans(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def even_spans(size: int, count: int) -> list[slice]:
    """At most `count` spans of about the same length."""
    return spans(size, max(-(-size // count), 1))


def spans_in(span: slice, step: int) -> Iterator[slice]:
    return (slice(x, min(x + step, span.stop)) for x in range(span.start, span.stop, step))
