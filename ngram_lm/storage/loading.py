"""Opens a model by its content, whatever its name."""

import mmap
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ngram_lm.errors import InputError, file_errors, option
from ngram_lm.runtime.kernels import U8
from ngram_lm.runtime.tasks.columns import aligned_zeros
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage import nglm
from ngram_lm.storage.base import Origin, Storage
from ngram_lm.storage.layouts import open_binary, pack
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.reading import files
from ngram_lm.text.reading.formats import refuse_as_model
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.signatures import KENLM_MAGIC, NGLM_MAGIC
from ngram_lm.text.tokenizing.checks import warn_if_outdated

LARGEST_COPIED = 100_000_000  # Bytes. A larger file is mapped, unless a copy is asked for.
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class ModelFile:
    path: Path
    encoding: str = "utf-8"  # Of an ARPA file.
    verify: bool = True  # Whether to check the sum of an .nglm file.
    copy: bool = False  # Whether to read a file of any size into memory.
    as_kenlm: bool = False  # Whether to read an ARPA file by KenLM's rules.

    def tables(self, workspace: Workspace) -> Tables:
        content = self.contents(workspace)
        return content if isinstance(content, Tables) else content.tables(workspace)

    def open(self, workspace: Workspace) -> Storage:
        storage = self.contents(workspace)
        is_file = not files.is_stream(self.path)
        if isinstance(storage, Tables):
            storage = in_memory(pack(storage, workspace), workspace)
            size = self.path.stat().st_size if is_file else 0
            storage.origin = storage.origin._replace(name=files.name_of(self.path), arpa_bytes=size)
        if is_file and not self.copy:  # It pickles as its path, so processes can share a mapping.
            file = replace(self, path=self.path.absolute())
            reopen = partial(_reopen, file, storage.checksum)
            storage.origin = storage.origin._replace(reopen=reopen, path=file.path)
        return storage

    def contents(self, workspace: Workspace) -> Storage | Tables:
        """Whichever takes less work: a binary file's storage, or an ARPA file's tables."""
        name, chunks = files.name_of(self.path), files.read_chunks(self.path, _CHUNK_BYTES)
        start = next(chunks, b"")
        if not start:
            raise InputError(f"{name} is empty")
        if _is_binary(start):
            data, is_overwritten = self.whole(start, chunks)
            storage = _open_binary(data, name, self.verify, workspace)
            storage.origin = storage.origin._replace(is_overwritten=is_overwritten)
            if storage.description.tokenizer.revision:
                warn_if_outdated(storage.description.tokenizer, storage.word_lines, name)
            return storage
        refuse_as_model(start, name)

        from ngram_lm.storage.arpa.reader import read_arpa

        chunks = chain([start], chunks)
        if not TextOptions(encoding=self.encoding).is_utf8:
            chunks = files.transcode(chunks, self.encoding, name)
        elif start.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise InputError(
                f"{name} looks like UTF-16; rewrite it with `convert --encoding utf-16`"
            )
        tables = read_arpa(files.whole_lines(chunks, name), name, workspace, self.as_kenlm)
        for _ in chunks:  # A compressed file's own checksum comes last.
            pass
        return tables

    def whole(self, start: bytes, rest: Iterator[bytes]) -> tuple[U8, Callable[[], bool] | None]:
        """All of a binary file: in memory, or mapped and watched if it is large."""
        if not files.is_stream(self.path):
            with file_errors(f"read {self.path}"), self.path.open("rb") as file:
                if file.read(len(NGLM_MAGIC)) == start[: len(NGLM_MAGIC)]:  # It is not compressed.
                    size = file.seek(0, 2)
                    if size > LARGEST_COPIED and not self.copy:
                        return (data := _mapped(file.fileno())), _watch(file.fileno(), data)
                    file.seek(0)
                    data = _aligned(size)
                    return data[: file.readinto(data.data)], None
        return _copied(np.frombuffer(b"".join([start, *rest]), np.uint8)), None


def _is_binary(start: bytes) -> bool:
    """Whether a file begins like one of the binary formats that can be opened."""
    return any(magic.startswith(start[: len(magic)]) for magic in (NGLM_MAGIC, KENLM_MAGIC))


def _open_binary(data: U8, name: str, verify: bool, workspace: Workspace) -> Storage:
    storage = open_binary(data, name, verify, workspace)
    storage.origin = Origin(partial(_from_bytes, data), name, is_trusted=False)
    return storage


def _aligned(size: int) -> U8:
    return aligned_zeros(size // nglm.CELL + 1).view(np.uint8)[:size]


def _copied(data: U8) -> U8:
    copy = _aligned(len(data))
    copy[:] = data
    return copy


def _mapped(descriptor: int) -> U8:
    mapping = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    with suppress(AttributeError, OSError):  # Only Linux has huge pages to ask for.
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(mapping, np.uint8)


def _watch(descriptor: int, data: U8) -> Callable[[], bool]:
    """Tells whether the file has been written to since, under any name. A rename does not count."""
    own = os.dup(descriptor)

    def state() -> Any:
        """`cp -p` may leave the time as it was, but the header tells models apart."""
        status = os.fstat(own)
        return status.st_size, status.st_mtime_ns, data[: min(status.st_size, 256)].tobytes()

    weakref.finalize(state, os.close, own)
    first = state()
    return lambda: state() != first


def _from_bytes(data: U8) -> Storage:
    return _open_binary(_copied(data), "the model", False, Workspace())


def _of_our_own(data: U8) -> Storage:
    storage = _open_binary(data, "the model", False, Workspace())
    storage.origin = storage.origin._replace(is_trusted=True)
    return storage


def in_memory(packed: nglm.Packed, workspace: Workspace) -> Storage:
    return _of_our_own(nglm.in_memory(packed, workspace))


def in_temporary_file(packed: nglm.Packed, folder: str, workspace: Workspace) -> Storage:
    return _of_our_own(mapped_temporary(packed, folder, workspace))


def mapped_temporary(packed: nglm.Packed, folder: str, workspace: Workspace) -> U8:
    """The mapping outlives the folder.

    Windows cannot delete a mapped file, or a folder that holds one. So the file leaves the folder,
    and is deleted while it is open but not yet mapped, which `O_TEMPORARY` allows there.
    """
    path, purpose = (
        Path(folder, "model.nglm"),
        f"write to the temporary folder (see {option('temp_dir')})",
    )
    nglm.write(packed, path, purpose, workspace)
    with file_errors(purpose):
        path = path.replace(f"{folder}.nglm")
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_TEMPORARY", 0)), "rb") as file:
            path.unlink()
            return _mapped(file.fileno())


def detached(storage: Storage) -> Storage:
    """A copy that no longer needs its file."""
    with storage.unchanged():
        return _from_bytes(storage.data).described(**vars(storage.description))


def file_state(path: Path) -> object:
    """Changes when the file is written to, replaced or deleted."""
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)


last_reopened: list[tuple[Any, Storage]] = []


def _reopen(file: ModelFile, checksum: str) -> Storage:
    """A pool's worker unpickles the model for every task, so the last one is kept for reuse."""
    key = file, checksum, file_state(file.path)
    for known, storage in last_reopened:
        if known == key:
            return storage
    storage = file.open(Workspace.local())
    if storage.checksum != checksum:
        raise InputError(f"{file.path} has changed since the model was pickled")
    last_reopened[:] = [(key, storage)]
    return storage
