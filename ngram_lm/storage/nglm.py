"""The `.nglm` container: a header, sections and a checksum. A layout says what the sections hold.

A model in memory is the same bytes as its file. `docs/internals/nglm.md` describes them.
"""

import json
import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import xxhash

from ngram_lm.errors import InputError, NgramError, damaged, file_errors
from ngram_lm.runtime.kernels import U8, U32
from ngram_lm.runtime.tasks.columns import Column, FileColumn, aligned_zeros, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.reading.signatures import NGLM_MAGIC

VERSIONS = 2, 3, 4
CELL = 4  # Bytes. Sections are made of uint32 cells,
LINE_CELLS = 16  # and start on a cache line.

_PREAMBLE = struct.Struct("<8sIIQ")  # Magic, version, the header's length and its checksum.
# A file is written and hashed in pieces of 2 MiB. Linux caches an aligned write of that size as one
# huge page, and a model that is mapped from huge pages scores about twice as fast.
_PIECE_CELLS = 1 << 19


class Section(Protocol):
    """Whole cache lines of cells, which need only be made when a slice of lines is asked for."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> U32: ...


class Packed(NamedTuple):
    """A model that is ready to be written, once. Writing lets go of each section in turn."""

    header: dict[str, Any]
    sections: deque[Section]
    magic: bytes = NGLM_MAGIC  # An index has its own.


def as_section(array: Any) -> U32:
    """An array's bytes, with zeros up to the end of a cache line."""
    if array.nbytes % (CELL * LINE_CELLS) == 0:
        return array.view(np.uint32)
    cells = np.zeros(whole_lines(array.nbytes), np.uint32)
    cells.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return cells


def whole_lines(size: int) -> int:
    """The cells that a section of so many bytes takes."""
    return -(-size // (CELL * LINE_CELLS)) * LINE_CELLS


def in_memory(packed: Packed, workspace: Workspace) -> U8:
    data = _fill(packed, aligned_zeros, workspace)[:].view(np.uint8)
    data.flags.writeable = False
    return data


def write(packed: Packed, path: Path, purpose: str, workspace: Workspace) -> None:
    """Tasks write their own parts of the file, so the model is never whole in memory."""

    def allocate(size: int) -> Column:
        with file_errors(purpose), path.open("wb") as file:
            file.truncate(size * CELL)
        return FileColumn(str(path.absolute()), np.dtype(np.uint32), size, purpose)

    _fill(packed, allocate, workspace)


def _encode(magic: bytes, header: dict[str, Any]) -> U32:
    text = json.dumps(header).encode()
    text += b" " * (-(_PREAMBLE.size + len(text)) % (CELL * LINE_CELLS))
    fields = magic, _version_of(header), len(text), xxhash.xxh3_64_intdigest(text)
    return np.frombuffer(_PREAMBLE.pack(*fields) + text, np.uint32)


def _version_of(header: dict[str, Any]) -> int:
    """The oldest version whose readers score the model rightly."""
    if "deflated_bytes" in header:
        return 4
    is_new = {"layout", "has_bos", "has_eos"} & set(header) or len(header["tokenizer"]) > 3
    return 3 if is_new else 2


def _fill(packed: Packed, allocate: Callable[[int], Column], workspace: Workspace) -> Column:
    header = packed.header | {"checksum": "0" * 16}
    start = len(_encode(packed.magic, header))
    cells = allocate(start + sum(map(len, packed.sections)))
    jobs = _pieces(packed.sections, start, len(cells))
    hashes = workspace.stream(partial(_fill_piece, cells, start), jobs, "writing")
    cells[:start] = _encode(packed.magic, header | {"checksum": _checksum(list(hashes))})
    return cells


_Piece = tuple[slice, list[tuple[Section, slice]]]


def _pieces(sections: deque[Section], position: int, size: int) -> Iterator[_Piece]:
    """Each piece of the file, with the spans of the sections that lie in it."""
    start = position  # Of the first section that is left.
    for piece in spans(size, _PIECE_CELLS):
        parts = []
        while position < piece.stop:
            end = min(start + len(sections[0]), piece.stop)
            if position < end:
                parts.append((sections[0], slice(position - start, end - start)))
            if (position := end) == start + len(sections[0]):
                start += len(sections.popleft())
        yield piece, parts


def _fill_piece(cells: Column, header_cells: int, job: _Piece) -> bytes:
    piece, parts = job
    room = min(header_cells, piece.stop) - piece.start
    arrays = [np.zeros(room, np.uint32)] if room > 0 else []
    arrays += [section[span] for section, span in parts]
    cells[piece] = values = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    return _hash(values, piece, header_cells)


def _hash(values: U32, piece: slice, header_cells: int) -> bytes:
    return xxhash.xxh3_64(values[max(header_cells - piece.start, 0) :].data).digest()


def _checksum(hashes: list[bytes]) -> str:
    return xxhash.xxh3_64_hexdigest(b"".join(hashes))


class Container(NamedTuple):
    """A file whose header has been read."""

    data: U8
    name: str
    header: dict[str, Any]
    header_cells: int

    @classmethod
    def parse(cls, data: U8, name: str) -> "Container":
        if len(data) < _PREAMBLE.size:
            raise _cut_short(data, name)
        _, version, length, expected = _PREAMBLE.unpack_from(data.data)
        _check_version(version, name)
        text = data[_PREAMBLE.size : _PREAMBLE.size + length].tobytes()
        if len(text) < length:
            raise _cut_short(data, name)
        if xxhash.xxh3_64_intdigest(text) != expected:
            raise _wrong_checksum(name)
        header = json.loads(text)
        if version != _version_of(header):
            raise ValueError("the header is not that of its version")
        return cls(data, name, header, whole_lines(_PREAMBLE.size + length))

    def sections(self, sizes: list[int]) -> list[U8]:
        """Views of the sections, given the bytes in each. They must make up the whole file."""
        if not all(type(size) is int and size >= 0 for size in sizes):
            raise ValueError("the size of a section is not a whole number")
        *starts, end = accumulate(map(whole_lines, sizes), initial=self.header_cells)
        if len(self.data) != CELL * end:
            is_cut = len(self.data) < CELL * end
            raise _cut_short(self.data, self.name) if is_cut else _wrong_checksum(self.name)
        return [self.data[CELL * start :][:size] for start, size in zip(starts, sizes)]

    def verify(self, workspace: Workspace) -> None:
        cells = self.data.view(np.uint32)
        pieces = spans(len(cells), _PIECE_CELLS)
        hashes = workspace.run(lambda piece: _hash(cells[piece], piece, self.header_cells), pieces)
        if _checksum(hashes) != self.header["checksum"]:
            raise _wrong_checksum(self.name)


@contextmanager
def reading_header(name: str, remedy: str = "train") -> Iterator[None]:
    """A header is JSON from anywhere, so whatever goes wrong in using it means damage."""
    faults = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError
    try:
        yield
    except InputError:
        raise
    except (NgramError, *faults) as error:
        raise damaged(name, f"its header makes no sense ({error})", remedy) from error


def _check_version(version: int, name: str) -> None:
    if version not in VERSIONS:
        is_newer = version > VERSIONS[-1]
        age, fix = ("newer", "upgrade ngram-lm") if is_newer else ("older", "train it again")
        raise InputError(
            f"{name} is in format version {version}, {age} than this ngram-lm reads; {fix}"
        )


def _cut_short(data: U8, name: str) -> InputError:
    return InputError(
        f"{name} is cut short: it has only {len(data):,} bytes; copy or train it again"
    )


def _wrong_checksum(name: str) -> InputError:
    return damaged(name, "its checksum is wrong")
