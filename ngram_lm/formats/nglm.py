"""The `.nglm` format. A model in memory is the same bytes as its file; `docs/formats.md` has both."""

import json
import mmap
import struct
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ngram_lm.errors import InputError, file_errors
from ngram_lm.formats.signatures import NGLM_MAGIC
from ngram_lm.runtime.columns import Column, FileColumn, spans
from ngram_lm.runtime.kernels import I64, U32
from ngram_lm.runtime.workspace import Workspace
from ngram_lm.text.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.trie import packed
from ngram_lm.trie.tables import Tables

VERSION = 1

_PREAMBLE = struct.Struct("<8sIIQ")  # Magic, version, the header's length and its checksum.
_CELL = 4
_ALIGNMENT = 64
_CHECKED_CELLS = 1 << 18  # The checksum is the hash of the hashes of pieces of this size.


@dataclass(frozen=True, eq=False)
class Image:
    """A packed model."""

    cells: U32
    header: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.cells.tobytes(), "the pickled model", True, Workspace())

    @cached_property
    def layout(self) -> I64:
        """Where each order's nodes and index start."""
        return _offsets(self.header)[2:-1]

    @cached_property
    def tables(self) -> Tables:
        header, (spelling, table, nodes) = self.header, _offsets(self.header)[:3]
        vocabulary = Vocabulary(
            self.cells[spelling:table].view(np.uint8)[: header["spelling_bytes"]].copy(),
            self.cells[table:nodes].view(np.uint64)[: header["table_bytes"] // 8].copy(),
            header["ngrams"][0],
        )
        return Tables(
            vocabulary,
            packed.unpack(self.cells, self.layout, header["ngrams"]),
            Tokenizer(**header["tokenizer"]),
            header["smoothing"],
            header["lists_unk"],
            header["lists_suffixes"],
        )


def in_memory(tables: Tables, workspace: Workspace) -> Image:
    header = _header(tables)
    cells = np.zeros(_offsets(header)[-1], np.uint32)
    _fill(cells, header, tables, workspace)
    cells.flags.writeable = False
    return Image(cells, header)


def write(tables: Tables, path: Path, purpose: str, workspace: Workspace) -> None:
    """Tasks write their own parts of the file, so the model is never whole in memory."""
    header = _header(tables)
    size = int(_offsets(header)[-1])
    with file_errors(purpose), path.open("wb") as file:
        file.truncate(size * _CELL)
    _fill(
        FileColumn(str(path.absolute()), np.dtype(np.uint32), size, purpose),
        header,
        tables,
        workspace,
    )


def _header(tables: Tables) -> dict[str, Any]:
    return {
        "ngrams": [len(level) for level in tables.levels],
        "smoothing": tables.smoothing,
        "tokenizer": asdict(tables.tokenizer),
        "lists_unk": tables.lists_unk,
        "lists_suffixes": tables.lists_suffixes,
        "spelling_bytes": tables.vocabulary.spelling.nbytes,
        "table_bytes": tables.vocabulary.table.nbytes,
        "checksum": "0" * 16,
    }


def _encode(header: dict[str, Any]) -> bytes:
    text = json.dumps(header).encode()
    text += b" " * (-(_PREAMBLE.size + len(text)) % _ALIGNMENT)
    return _PREAMBLE.pack(NGLM_MAGIC, VERSION, len(text), xxhash.xxh3_64_intdigest(text)) + text


def _offsets(header: dict[str, Any]) -> I64:
    """In cells: the spelling, the word table, each order's two sections, and the end."""
    sizes = [len(_encode(header)), header["spelling_bytes"], header["table_bytes"]]
    sizes += [_CELL * cells for cells in packed.section_sizes(header["ngrams"])]
    # A spare line at the end lets the scorer peek past the last slot.
    sizes[-1] += _ALIGNMENT
    return np.cumsum([size + -size % _ALIGNMENT for size in sizes]) // _CELL


def _fill(cells: Column, header: dict[str, Any], tables: Tables, workspace: Workspace) -> None:
    def put(offset: int, data: bytes) -> None:
        values = np.frombuffer(data + bytes(-len(data) % _CELL), np.uint32)
        cells[offset : offset + len(values)] = values

    offsets = _offsets(header)
    put(offsets[0], tables.vocabulary.spelling.tobytes())
    put(offsets[1], tables.vocabulary.table.tobytes())
    packed.pack(tables.levels, offsets[2:-1], cells, workspace)
    header["checksum"] = _checksum(cells, int(offsets[0]), workspace)
    put(0, _encode(header))


def _checksum(cells: Column, start: int, workspace: Workspace) -> str:
    batches = spans(len(cells) - start, 16 * _CHECKED_CELLS)
    hashes = workspace.run(partial(_hash_pieces, cells, start), batches)
    return xxhash.xxh3_64_hexdigest(b"".join(hashes))


def _hash_pieces(cells: Column, offset: int, span: slice) -> bytes:
    starts = range(offset + span.start, offset + span.stop, _CHECKED_CELLS)
    return b"".join(xxhash.xxh3_64(cells[at : at + _CHECKED_CELLS].data).digest() for at in starts)


def map_file(path: Path) -> mmap.mmap:
    with file_errors(f"read {path}"), path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def parse(data: bytes | mmap.mmap, name: str, verify: bool, workspace: Workspace) -> Image:
    """The header is always checked. Kernels trust the arrays, so `verify` checks those too."""
    cut = InputError(
        f"{name} is cut short: it has only {len(data):,} bytes; copy or train it again"
    )
    damaged = InputError(f"{name} is damaged: its checksum is wrong; copy or train it again")
    if len(data) < _PREAMBLE.size:
        raise cut
    _, version, length, expected = _PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise InputError(
            f"{name} is in format version {version}, newer than this ngram-lm reads ({VERSION});"
            " upgrade ngram-lm"
        )
    text = data[_PREAMBLE.size : _PREAMBLE.size + length]
    if version != VERSION or xxhash.xxh3_64_intdigest(text) != expected:
        raise cut if len(text) < length else damaged
    header = json.loads(text)
    offsets = _offsets(header)
    if len(text) < length or len(data) != offsets[-1] * _CELL:
        raise cut if len(data) < offsets[-1] * _CELL else damaged
    cells = np.frombuffer(data, np.uint32)
    if verify and _checksum(cells, int(offsets[0]), workspace) != header["checksum"]:
        raise damaged
    return Image(cells, header)
