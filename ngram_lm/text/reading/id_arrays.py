"""Reads token ids from arrays, `.npy` files and raw files.

A row of a 2-D array is a sentence. Anything flat is a stream, which `--eos-token` cuts into rows.
"""

import io
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.errors import InputError, option, warn
from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.runtime.kernels import U32
from ngram_lm.text.reading import files
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.signatures import SAMPLE_BYTES
from ngram_lm.text.token_ids import TokenIds, as_ids

_BYTES_AN_ID = 6  # About what its token takes as text.
_LONG_SENTENCE = 1 << 20
_RAW_TYPES = {"uint16": "<u2", "uint32": "<u4"}


def array_passages(array: NDArray[Any], options: TextOptions, size: int) -> Iterator[Passage]:
    flat, step = array.ravel(), size // _BYTES_AN_ID + 1
    parts = (flat[start : start + step] for start in range(0, len(flat), step))
    for rows in _rows(parts, array.shape, options, size, "the array"):
        yield Passage(rows, rows, is_tokenized=True)


def file_passages(path: Path, form: str, options: TextOptions, size: int) -> Iterator[Passage]:
    """A passage's `lines` are the numbers of its rows."""
    name, first = files.name_of(path), 1
    # Raw ids may start like a compressed file, so only the name can tell.
    is_plain = form != "npy" and path.suffix.lower() not in files.COMPRESSION_SUFFIXES
    chunks = files.read_chunks(path, max(size, SAMPLE_BYTES), is_plain=is_plain)
    start = next(chunks, b"")
    if form == "npy" or start.startswith(np.lib.format.MAGIC_PREFIX):
        shape, parts = _npy_parts(start, chunks, name)
    else:
        shape, parts = (0,), _parts(chain([start], chunks), np.dtype(_RAW_TYPES[form]), name)
        if form == "uint16":
            _warn_if_wider(np.frombuffer(start, "<u2", len(start) // 2), name)
    for rows in _rows(parts, shape, options, size, name):
        starts = (0,) * (first == 1)
        lines = range(first, first := first + len(rows.ends))
        yield Passage(rows, rows, name, lines, is_tokenized=True, document_starts=starts)


def _warn_if_wider(ids: NDArray[Any], name: str) -> None:
    if len(ids) > 100 and ids[1::2].max() < 4 < np.median(ids[::2]):
        warn(
            f"every second id of {name} is nearly 0; it probably needs"
            f" {option(input_format='uint32')}"
        )


def _npy_parts(
    start: bytes, chunks: Iterator[bytes], name: str
) -> tuple[tuple[int, ...], Iterable[NDArray[Any]]]:
    npy, head = np.lib.format, io.BytesIO(start)
    try:
        is_first_version = npy.read_magic(head) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_by_column, dtype = read_header(head)
    except Exception as error:  # numpy lets those of Python's parser through.
        raise InputError(f"{name} is not a .npy file that can be read ({error})") from None
    if dtype.kind not in "iu":
        raise InputError(f"{name} holds {dtype}, but token ids are integers")
    parts = _parts(chain([head.read()], chunks), dtype, name, math.prod(shape))
    if is_by_column:
        return shape, [np.concatenate(list(parts)).reshape(shape, order="F").ravel()]
    return shape, parts


def _parts(
    chunks: Iterable[bytes], dtype: np.dtype[Any], name: str, promised: int | None = None
) -> Iterator[NDArray[Any]]:
    rest, total = b"", 0
    for chunk in chunks:
        count, over = divmod(len(data := rest + chunk), dtype.itemsize)
        yield np.frombuffer(data, dtype, count)
        rest, total = data[len(data) - over :], total + count
    if promised not in (None, total):
        raise InputError(
            f"{name} is damaged: it has {total:,} ids, but its header has {promised:,}"
        )
    if rest:
        raise InputError(f"{name} ends in the middle of an id; it is cut short, or not {dtype}")


def _rows(
    parts: Iterable[NDArray[Any]],
    shape: tuple[int, ...],
    options: TextOptions,
    size: int,
    name: str,
) -> Iterator[TokenIds]:
    if len(shape) not in (1, 2):
        raise InputError(f"{name} has the shape {shape}, but token ids have one or two dimensions")
    step = size // _BYTES_AN_ID + 1
    cut = (as_ids(x[at : at + step]) for x in parts for at in range(0, len(x), step))
    return _of_width(cut, shape[1]) if len(shape) == 2 else _sentences(cut, options.eos_id, name)


def _of_width(parts: Iterable[U32], width: int) -> Iterator[TokenIds]:
    pending, size = list[U32](), 0
    for part in parts:
        pending.append(part)
        if (size := size + len(part)) >= width:
            ids, ends = np.concatenate(pending), np.arange(width, size + 1, width)
            yield TokenIds(ids[: ends[-1]], ends)
            pending, size = [ids[ends[-1] :]], size % width


def _sentences(parts: Iterable[U32], eos: int | None, name: str) -> Iterator[TokenIds]:
    pending, size = list[U32](), 0
    fix = f"name the token that ends a sentence with {option('eos_token')}"
    for part in parts:
        if eos is not None and len(ends := np.flatnonzero(part == eos)):
            ids = np.concatenate([*pending, np.delete(part[: ends[-1]], ends[:-1])])
            yield TokenIds(ids, size + ends - np.arange(len(ends)))
            pending, size, part = [], 0, part[ends[-1] + 1 :]
        pending.append(part)
        size += len(part)
        require_within(MAX_LINE_BYTES // 16, size, f"{name}: the ids in one sentence", fix)
    if size > _LONG_SENTENCE:
        warn(f"{size:,} ids of {name} are read as one sentence; {fix}")
    if size:
        yield TokenIds(np.concatenate(pending), np.array([size]))
