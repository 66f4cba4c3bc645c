"""Opens a model by its content, whatever its name."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from ngram_lm.errors import InputError
from ngram_lm.reading import files
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.signatures import NGLM_MAGIC, binary_format
from ngram_lm.storage import nglm
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.trie.tables import Tables

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class ModelFile:
    path: Path
    encoding: str = "utf-8"  # Of an ARPA file.
    verify: bool = True  # Whether to check the arrays of an .nglm file.

    def read(self, workspace: Workspace) -> nglm.Image | Tables:
        """An `.nglm` file as it is, mapped if it can be; or an ARPA file's tables."""
        name, chunks = files.name_of(self.path), files.read_chunks(self.path, _CHUNK_BYTES)
        start = next(chunks, b"")
        if not start:
            raise InputError(f"{name} is empty")
        if NGLM_MAGIC.startswith(start[: len(NGLM_MAGIC)]):
            mapped = None if files.is_stream(self.path) else nglm.map_file(self.path)
            if mapped is not None and mapped[: len(start)] == start:  # It is not compressed.
                return nglm.parse(mapped, name, self.verify, workspace)
            return nglm.parse(b"".join([start, *chunks]), name, self.verify, workspace)
        if other := binary_format(start):
            raise InputError(f"{name} is {other}, which cannot be read; use the model's ARPA file")

        from ngram_lm.storage.arpa.reader import read_arpa

        chunks = chain([start], chunks)
        if not TextOptions(encoding=self.encoding).is_utf8:
            chunks = files.transcode(chunks, self.encoding, name)
        elif start.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise InputError(
                f"{name} looks like UTF-16; rewrite it with `convert --encoding utf-16`"
            )
        tables = read_arpa(files.whole_lines(chunks, name), name, workspace)
        for _ in chunks:  # A compressed file's own checksum comes last.
            pass
        return tables

    def tables(self, workspace: Workspace) -> Tables:
        content = self.read(workspace)
        return content.tables if isinstance(content, nglm.Image) else content

    def image(self, workspace: Workspace) -> nglm.Image:
        content = self.read(workspace)
        image = content if isinstance(content, nglm.Image) else nglm.in_memory(content, workspace)
        if files.is_stream(self.path):
            return image
        file = ModelFile(self.path.absolute(), self.encoding, self.verify)
        return LoadedImage(image.cells, image.header, file, self.path.stat().st_size)


@dataclass(frozen=True, eq=False)
class LoadedImage(nglm.Image):
    """Pickles as its path and checksum, so that processes share one mapping."""

    file: ModelFile
    file_bytes: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.file, self.header["checksum"])


last_reopened: list[tuple[Any, nglm.Image]] = []


def _reopen(file: ModelFile, checksum: str) -> nglm.Image:
    """A pool's worker unpickles the model for every task, so the last one is kept for reuse."""
    status = file.path.stat() if file.path.exists() else None
    key = file, checksum, status and (status.st_ino, status.st_size, status.st_mtime_ns)
    for known, image in last_reopened:
        if known == key:
            return image
    image = file.image(Workspace.local())
    if image.header["checksum"] != checksum:
        raise InputError(f"{file.path} has changed since the model was pickled")
    last_reopened[:] = [(key, image)]
    return image
