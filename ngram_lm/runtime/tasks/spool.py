"""Keeps what a second pass needs on the disk, so that memory does not grow with the text."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from typing import Generic, TypeVar

from ngram_lm.errors import file_errors

_Item = TypeVar("_Item")

_IN_MEMORY_BYTES = 1 << 22


class Spool(Generic[_Item]):
    """A list that is filled once, and then read from start to end as often as needed."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._length = 0

    def append(self, item: _Item) -> None:
        with _errors():
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        self._length += 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[_Item]:
        with _errors():
            self._file.seek(0)
            for _ in range(self._length):
                yield pickle.load(self._file)

    def close(self) -> None:
        with suppress(OSError):  # What a full disk has not taken is no longer needed.
            self._file.close()


def _errors() -> AbstractContextManager[None]:
    return file_errors("use the temporary folder, which TMPDIR can name")
