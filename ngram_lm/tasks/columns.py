"""A column is an array, or a file that is read and written in slices like one."""

import os
import uuid
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ngram_lm.errors import file_errors


class Column(Protocol):
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> NDArray[Any]: ...
    def __setitem__(self, span: slice, values: NDArray[Any], /) -> None: ...


@dataclass(frozen=True)
class FileColumn:
    """Copies slices in and out. Mapping the file would count its pages as our memory."""

    path: str
    dtype: np.dtype[Any]
    size: int
    purpose: str  # What an error message says that we could not do.

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, span: slice) -> NDArray[Any]:
        start, stop, _ = span.indices(self.size)
        values = np.empty(max(stop - start, 0), self.dtype)
        with self._errors(), open(self.path, "rb") as file:
            file.seek(start * self.dtype.itemsize)
            if file.readinto(values.data) < values.nbytes:
                raise OSError("it was cut short by another program")
        return values

    def __setitem__(self, span: slice, values: NDArray[Any]) -> None:
        with self._errors(), open(self.path, "r+b") as file:
            file.seek(span.indices(self.size)[0] * self.dtype.itemsize)
            file.write(np.ascontiguousarray(values, self.dtype).data)

    def _errors(self) -> AbstractContextManager[None]:
        return file_errors(self.purpose)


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
        path = os.path.join(self.folder, uuid.uuid4().hex)
        purpose = f"use the temporary folder {os.path.dirname(self.folder)} (see --temp-dir)"
        with file_errors(purpose), open(path, "xb") as file:
            file.truncate(size * np.dtype(dtype).itemsize)
        return FileColumn(path, np.dtype(dtype), size, purpose)

    def keep(self, values: NDArray[Any]) -> Column:
        if self.folder is None:
            return values
        column = self.column(len(values), values.dtype)
        column[:] = values
        return column


def discard(*columns: Column) -> None:
    """Give back the disk space of columns that no task will read again."""
    for column in columns:
        if isinstance(column, FileColumn):
            os.remove(column.path)


def whole(column: Column) -> NDArray[Any]:
    """All of a column, for look-ups that touch a small part of it."""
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
