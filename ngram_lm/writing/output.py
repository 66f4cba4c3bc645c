"""Outputs appear whole or not at all."""

import io
import os
import re
import shutil
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from xopen import xopen

from ngram_lm.errors import InputError, OptionError, file_errors
from ngram_lm.reading.files import COMPRESSION_SUFFIXES, STANDARD_STREAM, list_files
from ngram_lm.reading.reader import Text, given_paths, paths_in
from ngram_lm.tasks.threads import Pool

_SECONDS_BETWEEN_SYNCS = 0.1
_CONTROLS = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|\xc2[\x80-\x9f]")


def refuse_overwriting(
    outputs: Iterable[str | os.PathLike[str] | None], inputs: Iterable[Text | None]
) -> None:
    """Also finds missing inputs, before any work is done."""
    paths = (path for text in inputs for path in paths_in(text) or [])
    statuses = (os.fstat(0) if path == STANDARD_STREAM else path.stat() for path in paths)
    read = {(status.st_dev, status.st_ino) for status in statuses}
    for target in map(Path, filter(None, outputs)):
        if target != STANDARD_STREAM and os.path.isfile(target):
            status = target.stat()
            if (status.st_dev, status.st_ino) in read:
                raise InputError(f"{target} is also an input; write to another file")


def mirror_paths(text: Text, output: str | os.PathLike[str]) -> list[Path] | None:
    """If the output is meant as a folder, make it, and name a file in it for each input."""
    given, folder = given_paths(text) or [], Path(output)
    is_plural = len(given) > 1 or any(path.is_dir() for path in given)
    is_new_folder = is_plural and not folder.suffix and not folder.exists()
    if folder == STANDARD_STREAM or not (
        folder.is_dir() or str(output).endswith(("/", os.sep)) or is_new_folder
    ):
        return None
    if STANDARD_STREAM in given:
        raise OptionError("standard input has no name to give to a file in -o DIR; use -o FILE")
    targets = [
        folder.absolute() / (file.name if file == path else file.relative_to(path))
        for path in given
        for file in list_files(path)
    ]
    if len(set(targets)) < len(targets):
        raise InputError(f"two inputs have the same name, so they cannot both go to {folder}")
    with file_errors(f"write to {folder}"):
        for parent in {folder, *(target.parent for target in targets)}:
            parent.mkdir(parents=True, exist_ok=True)
    return targets


def escape_controls(text: bytes) -> bytes:
    """For a terminal, which would obey control characters in users' text."""
    return _CONTROLS.sub(lambda control: b"\\u%04x" % control[0][-1], text)


class _Terminal(io.RawIOBase):
    def write(self, text: Any) -> int:
        sys.stdout.buffer.write(escape_controls(bytes(text)))
        sys.stdout.buffer.flush()
        return len(text)

    def isatty(self) -> bool:
        return True


@contextmanager
def _reaching_the_disk(path: Path) -> Iterator[None]:
    """The disk takes what is written while the work goes on, so little is left to wait for."""
    done = threading.Event()

    def keep_up() -> None:
        while not done.wait(_SECONDS_BETWEEN_SYNCS):
            os.fsync(file.fileno())

    with path.open("r+b") as file, Pool(1) as pool:
        try:
            keeping_up = pool.submit(keep_up)
            yield
        finally:
            done.set()
        keeping_up.result()
        os.fsync(file.fileno())


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A new, hidden file beside the target, which takes its place if the block ends well."""
    with file_errors(f"write {target}"):
        real = Path(os.path.realpath(target))
        if real.exists():
            real.open("ab").close()  # Fails now, not after the work, for a folder or a locked file.
        draft = real.with_name(f".{real.name[:40]}.{uuid.uuid4().hex[:8]}.part")
        try:
            draft.touch(exist_ok=False)
            if real.exists():
                shutil.copymode(real, draft)
            with _reaching_the_disk(draft):
                yield draft
            os.replace(draft, real)
        except BaseException:
            with suppress(OSError):
                draft.unlink()
            raise


@contextmanager
def writing(target: Path) -> Iterator[IO[bytes]]:
    """A file, compressed as its suffix says; or standard output for `-`."""
    if target == STANDARD_STREAM:
        with file_errors("write to standard output"):
            yield cast(IO[bytes], _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif target.exists() and not (target.is_file() or target.is_dir()):  # A pipe or a device.
        with file_errors(f"write {target}"), target.open("wb") as file:
            yield file
    else:
        suffix = target.suffix.lower()
        compression: Any = suffix[1:] if suffix in COMPRESSION_SUFFIXES else None
        with (
            replacing(target) as draft,
            xopen(draft, "wb", format=compression, threads=0) as file,
        ):
            yield file
