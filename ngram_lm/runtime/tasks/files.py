"""Columns in files. A temporary one's file lasts as long as the object that owns it."""

import os
import weakref
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.errors import file_errors, option
from ngram_lm.runtime.tasks.pages import Write, task_edges


@dataclass(frozen=True, eq=False)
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
        values, offset = np.empty(max(stop - start, 0), self.dtype), start * self.dtype.itemsize
        data = unread = values.view(np.uint8).data
        with file_errors(self.purpose), open(self.path, "rb", buffering=0) as file:
            file.seek(offset)
            while unread:
                if not (size := file.readinto(unread)):
                    raise OSError("it was cut short by another program")
                unread = unread[size:]
        if edges := task_edges.get():
            edges.fill_in(self.path, offset, data)
        return values

    def __setitem__(self, span: slice, values: NDArray[Any]) -> None:
        data = np.ascontiguousarray(values, self.dtype).view(np.uint8).data
        write = Write(self.path, span.indices(self.size)[0] * self.dtype.itemsize, data)
        if (edges := task_edges.get()) and weakref.ref(self) not in _owned:
            write = edges.trim(write, self.size * self.dtype.itemsize)
        with file_errors(self.purpose):
            write_to_file(write)

    def __reduce__(self) -> tuple[Any, ...]:
        """A task borrows the columns that it is sent, and gives away those that it returns."""
        is_given = bool(task_edges.get() and _owned.pop(weakref.ref(self), None))
        return _owning if is_given else FileColumn, (self.path, self.dtype, self.size, self.purpose)


def write_to_file(write: Write) -> None:
    if write.data:
        with open(write.path, "r+b") as file:
            file.seek(write.offset)
            file.write(write.data)


# Python ignores an interrupt that arrives in a finaliser, so the files are not removed in one.
_owned: dict[weakref.ref[FileColumn], str] = {}
_dropped: SimpleQueue[weakref.ref[FileColumn]] = SimpleQueue()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_owned.clear)


def temporary_column(folder: str, size: int, dtype: np.dtype[Any]) -> FileColumn:
    remove_dropped_files()
    path = os.path.join(folder, os.urandom(16).hex())
    purpose = f"use the temporary folder {os.path.dirname(folder)} (see {option('temp_dir')})"
    with file_errors(purpose), open(path, "xb") as file:
        file.truncate(size * dtype.itemsize)
    return _owning(path, dtype, size, purpose)


def _owning(path: str, dtype: np.dtype[Any], size: int, purpose: str) -> FileColumn:
    column = FileColumn(path, dtype, size, purpose)
    _owned[weakref.ref(column, _dropped.put)] = path
    return column


def remove_dropped_files() -> None:
    """Give back the disk space of the temporary columns that nothing refers to any more."""
    with suppress(Empty):
        while True:
            with suppress(KeyError, OSError):  # It may have gone with its folder.
                os.remove(_owned.pop(_dropped.get_nowait()))
