"""Finds input files, and reads them as blocks of whole lines in UTF-8."""

import codecs
import os
import stat
from collections.abc import Iterable, Iterator
from io import BufferedReader
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, cast

from ngram_lm.errors import InputError, MissingFileError, NgramError, file_errors, option
from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.text.reading.compression import decompressed
from ngram_lm.text.spans import count_lines

STANDARD_STREAM = Path("-")
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
HIDDEN = (".", "_")

_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_BUFFER_BYTES = 1 << 15


class Listing(list[Path]):
    """Files that have been found already, so that no folder is listed twice."""


class Lines(NamedTuple):
    text: bytes  # With LF after every line.
    original: bytes  # With the line ends that the file has.
    numbers: range


def name_of(path: Path) -> str:
    """For people to read, also where the locale could not decode it."""
    if not (name := str(path)).isascii():
        name = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "standard input" if name == "-" else name


def format_suffix(path: Path) -> str:
    """The suffix before any compression's: `.csv` for `a.CSV.gz`."""
    stem, _, suffix = path.name.lower().rpartition(".")
    if f".{suffix}" in COMPRESSION_SUFFIXES:
        stem, _, suffix = stem.rpartition(".")
    return f".{suffix}" if stem and suffix else ""


def is_stream(path: Path) -> bool:
    """Whether this is a pipe or a terminal, which can be read only once."""
    return str(path) == "-" or not (os.path.isfile(path) or os.path.isdir(path))


def is_folder(path: Path) -> bool:
    """A path that leads nowhere is an error."""
    try:
        with file_errors(f"read {path}"):
            return path != STANDARD_STREAM and stat.S_ISDIR(path.stat().st_mode)
    except MissingFileError as error:
        could_be_words = " " in str(path) or not str(path).isascii()
        if not could_be_words or path.suffix[1:].isalnum():
            raise
        raise MissingFileError(
            f"{error}. If this is a sentence, pipe it in; or in Python, put it in a list"
        ) from None


def list_files(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """A file, or a folder's files at any depth, sorted by name. `.` and `_` start hidden names."""
    if not is_folder(path):
        return [path]
    found = []
    with file_errors(f"read {path}"):
        if (real := path.resolve()) in above:  # A link back up the tree.
            return []
        for entry in sorted(os.scandir(path), key=attrgetter("name")):
            if not entry.name.startswith(HIDDEN):
                inner = path / entry.name
                found += [inner] if entry.is_file() else list_files(inner, (*above, real))
    return found


def read_chunks(
    path: Path, size: int, eager: bool = False, is_plain: bool = False
) -> Iterator[bytes]:
    """`eager` takes what a pipe has now, and does not wait for `size` bytes."""
    name = name_of(path)
    with file_errors(f"read {name}"):
        descriptor = os.dup(0) if str(path) == "-" else os.open(path, _READ_BYTES)
        with open(descriptor, "rb", _BUFFER_BYTES) as file:
            try:
                if is_plain:
                    yield from iter(lambda: file.read(size), b"")
                else:
                    yield from decompressed(cast(BufferedReader, file), size, eager)
            except (NgramError, MemoryError, ImportError):
                raise
            except Exception as error:  # Each decompressor has exceptions of its own.
                if isinstance(error, OSError) and error.errno:
                    raise
                cause = f"the compressed data is cut short or damaged ({error})"
                raise InputError(f"cannot read {name}: {cause}") from error


def transcode(chunks: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text ({error}); give another {option(encoding='NAME')}"
        ) from None


def whole_lines(chunks: Iterable[bytes], name: str) -> Iterator[Lines]:
    """LF, CRLF and CR all end a line, and the last line needs none."""
    first, pending, pending_size = 1, list[bytes](), 0
    for chunk in chunks:
        # A CR at the very end may be half of a CRLF, so it waits for the next chunk.
        end = chunk.rfind(b"\n") + 1
        end = max(end, chunk.rfind(b"\r", end, -1) + 1)
        if length := pending_size + (0 if end else len(chunk)):
            what = f"{name}, line {first}: its length in bytes"
            require_within(MAX_LINE_BYTES, length, what, "break it into sentences or paragraphs")
        if end:
            lines = _lines(b"".join([*pending, memoryview(chunk)[:end]]), first)
            yield lines
            first, pending, pending_size = lines.numbers.stop, [], 0
        pending.append(chunk[end:])
        pending_size += len(pending[-1])
    if (last := b"".join(pending)).removeprefix(codecs.BOM_UTF8):
        yield _lines(last if last.endswith(b"\r") else last + b"\n", first)


def _lines(original: bytes, first: int) -> Lines:
    text = original = original.removeprefix(codecs.BOM_UTF8) if first == 1 else original
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return Lines(text, original, range(first, first + count_lines(text)))


def require_utf8(lines: Lines, name: str, fix: str = "name the file's encoding with") -> None:
    try:
        lines.text.isascii() or lines.text.decode()
    except UnicodeDecodeError as error:
        line = lines.numbers[lines.text.count(b"\n", 0, error.start)]
        raise InputError(
            f"{name}, line {line}: byte 0x{lines.text[error.start]:02x} is not UTF-8; {fix}"
            f" {option(encoding='NAME')}, such as utf-16, gb18030 or cp1252"
        ) from None
