"""The `.nglm` format. A model in memory is the same bytes as its file; see `docs/formats.md`."""

import json
import mmap
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ngram_lm.errors import InputError, file_errors
from ngram_lm.kernels import I64, U32
from ngram_lm.reading.signatures import NGLM_MAGIC
from ngram_lm.storage.fast import nodes as packed
from ngram_lm.tasks.caching import cached_property
from ngram_lm.tasks.columns import Column, FileColumn, aligned_zeros, spans
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.tokenizing.tokenizer import Tokenizer
from ngram_lm.trie.index import IndexPlan
from ngram_lm.trie.tables import TableLevel, Tables

VERSION = 2

_PREAMBLE = struct.Struct("<8sIIQ")  # Magic, version, the header's length and its checksum.
_CELL = 4
_ALIGNMENT = 64
# A file is written and hashed in pieces of 2 MiB. Linux caches an aligned write of that size as one
# huge page, and a model that is mapped from huge pages scores about twice as fast.
_PIECE_CELLS = 1 << 19


@dataclass(frozen=True, eq=False)
class Image:
    """A packed model."""

    cells: U32
    header: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.cells.tobytes(), "the pickled model", True, Workspace())

    @cached_property
    def layout(self) -> I64:
        return packed.layout_of(_offsets(self.header)[2:-1], not self.header["lists_suffixes"])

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
    cells, header = _pack(tables, aligned_zeros, workspace)
    image = Image(cells[:], header)
    image.cells.flags.writeable = False
    return image


def write(tables: Tables, path: Path, purpose: str, workspace: Workspace) -> None:
    """Tasks write their own parts of the file, so the model is never whole in memory."""

    def allocate(size: int) -> Column:
        with file_errors(purpose), path.open("wb") as file:
            file.truncate(size * _CELL)
        return FileColumn(str(path.absolute()), np.dtype(np.uint32), size, purpose)

    _pack(tables, allocate, workspace)


def _header(tables: Tables, plans: list[IndexPlan]) -> dict[str, Any]:
    return {
        "ngrams": [len(level) for level in tables.levels],
        "smoothing": tables.smoothing,
        "tokenizer": asdict(tables.tokenizer),
        "lists_unk": tables.lists_unk,
        "lists_suffixes": tables.lists_suffixes,
        "spelling_bytes": tables.vocabulary.spelling.nbytes,
        "table_bytes": tables.vocabulary.table.nbytes,
        "index_bytes": [0, *(_CELL * len(plan) for plan in plans)],
        "checksum": "0" * 16,
    }


def _encode(header: dict[str, Any]) -> bytes:
    text = json.dumps(header).encode()
    text += b" " * (-(_PREAMBLE.size + len(text)) % _ALIGNMENT)
    return _PREAMBLE.pack(NGLM_MAGIC, VERSION, len(text), xxhash.xxh3_64_intdigest(text)) + text


def _offsets(header: dict[str, Any]) -> I64:
    """In cells: the spelling, the word table, each order's two sections, and the end."""
    sizes = [len(_encode(header)), header["spelling_bytes"], header["table_bytes"]]
    for cells, index_bytes in zip(packed.node_sizes(header["ngrams"]), header["index_bytes"]):
        sizes += [_CELL * cells, index_bytes]
    return np.cumsum([size + -size % _ALIGNMENT for size in sizes]) // _CELL


def _pack(
    tables: Tables, allocate: Callable[[int], Column], workspace: Workspace
) -> tuple[Column, dict[str, Any]]:
    plans = packed.plan_indexes(tables.levels, workspace)
    header, vocabulary = _header(tables, plans), tables.vocabulary
    bounds = _offsets(header).tolist()
    cells = allocate(bounds[-1])
    words = np.zeros(bounds[2], np.uint32)
    for start, array in zip(bounds, (vocabulary.spelling, vocabulary.table.view(np.uint8))):
        words[start:].view(np.uint8)[: len(array)] = array
    task = partial(
        _fill_piece, cells, bounds, workspace.allocator.keep(words), tables.levels, plans
    )
    pieces, hashes = spans(len(cells), _PIECE_CELLS), list[bytes]()
    for order, (level, end) in enumerate(zip(tables.levels, bounds[4::2]), 1):
        ready = pieces[len(hashes) : -(-end // _PIECE_CELLS)]
        hashes += workspace.run(task, ready, f"writing order {order}")
        if tables.is_expendable:
            level.release()
    header["checksum"] = _checksum(hashes)
    cells[: bounds[0]] = np.frombuffer(_encode(header), np.uint32)
    return cells, header


def _fill_piece(
    cells: Column,
    bounds: list[int],
    words: Column,
    levels: list[TableLevel],
    plans: list[IndexPlan],
    piece: slice,
) -> bytes:
    parts = [words[piece]] if piece.start < len(words) else []
    for section, (start, stop) in enumerate(pairwise(bounds[2:])):
        span = slice(max(piece.start, start) - start, min(piece.stop, stop) - start)
        if span.start < span.stop:
            index, is_index = divmod(section, 2)
            parts.append(
                plans[index - 1][span] if is_index else packed.node_cells(levels, index, span)
            )
    cells[piece] = values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return _hash(values, piece, bounds[0])


def _hash(values: U32, piece: slice, header_cells: int) -> bytes:
    return xxhash.xxh3_64(values[max(header_cells - piece.start, 0) :].data).digest()


def _checksum(hashes: list[bytes]) -> str:
    return xxhash.xxh3_64_hexdigest(b"".join(hashes))


def map_file(path: Path) -> mmap.mmap:
    with file_errors(f"read {path}"), path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with suppress(AttributeError, OSError):  # Only Linux has huge pages to ask for.
        mapped.madvise(mmap.MADV_HUGEPAGE)
    return mapped


def parse(data: bytes | mmap.mmap, name: str, verify: bool, workspace: Workspace) -> Image:
    """The header is always checked. Kernels trust the arrays, so `verify` checks those too."""

    def fault(is_cut: bool) -> InputError:
        cause = (
            f"is cut short: it has only {len(data):,} bytes"
            if is_cut
            else "is damaged: its checksum is wrong"
        )
        return InputError(f"{name} {cause}; copy or train it again")

    if len(data) < _PREAMBLE.size:
        raise fault(is_cut=True)
    _, version, length, expected = _PREAMBLE.unpack_from(data)
    if version != VERSION:
        age, fix = (
            ("newer", "upgrade ngram-lm") if version > VERSION else ("older", "train it again")
        )
        raise InputError(
            f"{name} is in format version {version}, {age} than this ngram-lm reads"
            f" ({VERSION}); {fix}"
        )
    text = data[_PREAMBLE.size : _PREAMBLE.size + length]
    if xxhash.xxh3_64_intdigest(text) != expected:
        raise fault(is_cut=len(text) < length)
    header = json.loads(text)
    offsets = _offsets(header)
    if len(text) < length or len(data) != offsets[-1] * _CELL:
        raise fault(is_cut=len(data) < offsets[-1] * _CELL)
    cells = np.frombuffer(data, np.uint32)
    if verify:
        pieces = spans(len(cells), _PIECE_CELLS)
        hashes = workspace.run(lambda piece: _hash(cells[piece], piece, offsets[0]), pieces)
        if _checksum(hashes) != header["checksum"]:
            raise fault(is_cut=False)
    return Image(cells, header)
