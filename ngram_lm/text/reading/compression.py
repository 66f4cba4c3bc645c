"""Undoes gzip, bzip2, xz and zstd, which are told by their first bytes."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from typing import Any

_MAGIC = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<bz2>BZh[1-9])|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"  # pzstd starts with a frame to skip.
)
_INPUT_BYTES = 1 << 16


def decompressed(file: BufferedReader, size: int, eager: bool) -> Iterator[bytes]:
    """Chunks of at most `size` bytes. `eager` takes what a pipe has now, and does not wait."""
    magic = _MAGIC.match(start := file.peek())
    status = os.fstat(file.fileno())
    if magic is None and stat.S_ISREG(status.st_mode) and 0 < len(start) == status.st_size <= size:
        return iter([start])  # A small file needs no large buffer.
    if magic is not None and magic.lastgroup != "gz":
        pieces = _streams(file, str(magic.lastgroup), size)
        return pieces if eager else _gathered(pieces, size)
    plain: Any = file
    if magic is not None:
        from xopen import xopen

        plain = xopen(file, "rb", format="gz", threads=0)
    return iter(partial(plain.read1 if eager else plain.read, size), b"")


def _streams(file: BufferedReader, kind: str, size: int) -> Iterator[bytes]:
    """Every stream of a file. Python's file classes take a damaged later one for the file's end."""
    data = b""
    while data or (data := file.read1(_INPUT_BYTES)):
        if not (data := data.lstrip(b"\0")):  # Zero bytes may pad a stream.
            continue
        decompressor = _decompressor(kind)
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or file.read1(_INPUT_BYTES)):
                raise EOFError("it ends in the middle of a stream")
            if piece := decompressor.decompress(data, size):
                yield piece
            data = b""
        data = decompressor.unused_data


def _gathered(pieces: Iterator[bytes], size: int) -> Iterator[bytes]:
    pending = bytearray()
    for piece in pieces:
        pending += piece
        if len(pending) >= size:
            yield bytes(memoryview(pending)[:size])
            del pending[:size]
    if pending:
        yield bytes(pending)


def _decompressor(kind: str) -> Any:
    if kind == "bz2":
        import bz2

        return bz2.BZ2Decompressor()
    if kind == "xz":
        import lzma

        return lzma.LZMADecompressor(lzma.FORMAT_XZ)
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    window = zstd.DecompressionParameter.window_log_max  # As wide as `zstd --long=31` makes it.
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]})
