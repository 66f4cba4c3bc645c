"""Outputs appear whole or not at all."""

import io
import os
import re
import stat
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from ngram_lm.errors import InputError, OptionError, file_errors, option
from ngram_lm.runtime.tasks.threads import Pool
from ngram_lm.text.reading.files import (
    COMPRESSION_SUFFIXES,
    HIDDEN,
    STANDARD_STREAM,
    Listing,
    format_suffix,
    is_folder,
)
from ngram_lm.text.reading.reader import Text, given_paths, paths_in
from ngram_lm.text.reading.signatures import FORMAT_OF_SUFFIX

_SECONDS_BETWEEN_SYNCS = 0.03
_MOST_LINKS = 40
_DESCRIPTORS = re.compile(r"/dev/fd|/proc/(\d+)(/task/\d+)?/fd")
_NAMES_OF_FORMATS = (
    *FORMAT_OF_SUFFIX,
    *(".xlsx", ".xls", ".ods", ".arrow", ".feather", ".npy", ".npz", ".pkl", ".sqlite", ".db"),
    *(".html", ".htm", ".xml", ".pdf", ".docx", ".doc", ".png", ".jpg", ".jpeg", ".gif", ".svg"),
    *(".nglm", ".arpa", ".klm", ".zip", ".tar", ".tgz", ".7z"),
)
_CONTROLS = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|\xc2[\x80-\x9f]")


def descriptor_of(path: Path) -> int | None:
    """The number of the open file that a path such as `-` or `/dev/stdout` stands for."""
    if path == STANDARD_STREAM:
        return 1
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal():
            folder = _DESCRIPTORS.fullmatch(os.path.realpath(path.parent))
            if folder and folder[1] in (None, str(os.getpid())):
                return int(path.name)
        if not os.path.islink(path):
            break
        path = path.parent / os.readlink(path)
    return None


def _is_stream(path: Path) -> bool:
    """Whether it has to be written in place: an open file, a pipe or a device."""
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or descriptor_of(path) is not None


def _identity(file: Path | int) -> tuple[int, int] | None:
    """Of a regular file, whatever its name."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):
            return status.st_dev, status.st_ino
    return None


def refuse_overwriting(
    outputs: Iterable[str | os.PathLike[str] | None], inputs: Iterable[Text | None]
) -> None:
    """No output may be an input, or another output. Also finds missing inputs, before any work."""
    targets, inputs = list(map(Path, filter(None, outputs))), list(inputs)
    files = Counter(os.path.abspath(path) for path in targets if path != STANDARD_STREAM)
    for file, uses in files.items():
        if uses > 1 and not _is_stream(Path(file)):
            raise OptionError(
                f"two outputs cannot both go to {file}; give one of them another name"
            )
    written = {_identity(1 if path == STANDARD_STREAM else path): path for path in targets}
    written.pop(None, None)
    for path in (path for text in inputs if written for path in paths_in(text) or []):
        if (identity := _identity(0 if path == STANDARD_STREAM else path)) in written:
            target = written[identity]
            name = "the file behind standard output" if target == STANDARD_STREAM else target
            raise InputError(f"{name} is also an input; write to another file")
    unlisted = (text for text in inputs if not isinstance(text, Listing))
    refuse_inside(targets, [path for text in unlisted for path in given_paths(text) or []])


def refuse_inside(outputs: list[Path], inputs: list[Path]) -> None:
    """The next run would read such an output, unless its name hides it."""
    for folder in filter(is_folder, inputs):
        top = Path(os.path.realpath(folder))
        for output in (each for each in outputs if not _is_stream(each)):
            real = Path(os.path.realpath(output))
            if real == top:
                raise InputError(f"{output} is also an input; write somewhere else")
            if top in real.parents and not any(
                name.startswith(HIDDEN) for name in real.relative_to(top).parts
            ):
                raise InputError(
                    f"{output} is inside the input folder {folder}, so the next run would read it"
                    " as input; write somewhere else"
                )


def file_named(target: str | os.PathLike[str]) -> Path:
    """`Path` would drop the slash that says that a folder is meant."""
    if os.fspath(target).endswith(("/", os.sep)):
        raise OptionError(f"{target} names a folder, but this output is one file; name that file")
    return Path(target)


def refuse_misnamed(target: Path, content: str, *fitting: str, fix: str = "") -> None:
    """A name must not promise another format than that of the suffixes which are `fitting`."""
    if (suffix := format_suffix(target)) in _NAMES_OF_FORMATS and suffix not in fitting:
        raise OptionError(
            f"this output is {content}, so it cannot be a {suffix} file; give {target} another"
            f" name{fix}"
        )


def refuse_compressed_parquet(target: Path) -> None:
    if target.suffix.lower() in COMPRESSION_SUFFIXES:
        raise OptionError(f"Parquet compresses itself, so {target} should end in .parquet")


def page_named(target: str | os.PathLike[str], *pictures: str) -> Path:
    """For `--report`. `pictures` are the suffixes under which its plots can be saved alone."""
    path = file_named(target)
    if format_suffix(path) not in (".html", ".htm", "") and path.suffix.lower() not in pictures:
        others = f", or for its plots in {', '.join(pictures)}" * bool(pictures)
        raise OptionError(
            f"{option('report')} writes an HTML page, so its name ends in .html{others}; not {path}"
        )
    return path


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
def _reaching_the_disk(path: Path, stays_cached: bool) -> Iterator[None]:
    """The disk takes what is written while the work goes on, so little is left to wait for."""
    done = threading.Event()

    def keep_up() -> None:
        while not done.wait(_SECONDS_BETWEEN_SYNCS):
            os.fsync(file.fileno())
            if not stays_cached and hasattr(os, "posix_fadvise"):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    with path.open("r+b") as file, Pool(1) as pool:
        try:
            keeping_up = pool.submit(keep_up)
            yield
        finally:
            done.set()
        keeping_up.result()
        os.fsync(file.fileno())


@contextmanager
def replacing(target: Path, stays_cached: bool = True) -> Iterator[Path]:
    """A new, hidden file beside the target, which takes its place if the block ends well.

    Unless it `stays_cached`, the system reuses the memory of what has reached the disk. That is
    quicker than finding fresh memory for a large file, and it pushes no other file out.
    """
    with file_errors(f"write {target}"):
        if _is_stream(target):
            raise OptionError(f"{target} is a pipe or a device, but this output needs a real file")
        real = Path(os.path.realpath(target))
        old = real.stat() if real.exists() else None
        if old is not None:
            real.open("ab").close()  # Fails now, not after the work, for a folder or a locked file.
        draft = real.with_name(f".{real.name[:40]}.{os.urandom(4).hex()}.part")
        try:
            draft.touch(0o666 if old is None else 0o600, exist_ok=False)
            if old is not None:
                _copy_access(old, draft, owner=-1)  # A cluster's workers may need the group's.
            with _reaching_the_disk(draft, stays_cached):
                yield draft
            if old is not None:
                _copy_access(old, draft, owner=old.st_uid)
            os.replace(draft, real)
        except BaseException:
            with suppress(OSError):
                draft.unlink()
            raise


def remove_drafts(targets: Iterable[Path]) -> None:
    """Those that `replacing` had begun when its process was killed."""
    reals = [Path(os.path.realpath(target)) for target in targets]
    starts = {real.with_name(f".{real.name[:40]}") for real in reals}
    for folder in {real.parent for real in reals}:
        for draft in folder.glob(".*.????????.part"):
            if draft.with_suffix("").with_suffix("") in starts:
                draft.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, draft: Path, owner: int) -> None:
    """As far as it is allowed: only root may give a file away, and some disks have no modes."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(draft, owner, old.st_gid)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))


@contextmanager
def writing(target: Path, is_parquet: bool = False) -> Iterator[IO[bytes]]:
    """A file or a pipe, compressed as its suffix says; or standard output for `-`."""
    with _opened(target) as file:
        if is_parquet and file.isatty():
            raise OptionError("a terminal cannot show Parquet; give `-o FILE.parquet` or `-o DIR/`")
        if (suffix := target.suffix.lower()) in COMPRESSION_SUFFIXES and not is_parquet:
            from xopen import xopen

            with xopen(file, "wb", format=cast(Any, suffix[1:]), threads=0) as compressed:
                yield compressed
        else:
            yield file


@contextmanager
def _opened(target: Path) -> Iterator[IO[bytes]]:
    if (descriptor := descriptor_of(target)) == 1:
        with file_errors("write to standard output"):
            yield cast(IO[bytes], _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif descriptor is not None:  # Opening it by name would empty a file that it appends to.
        with file_errors(f"write {target}"), open(os.dup(descriptor), "wb") as file:
            yield file
    else:
        with file_errors(f"write {target}"), ExitStack() as stack:
            path = target
            if not _is_stream(target):
                path = stack.enter_context(replacing(target, stays_cached=False))
            yield stack.enter_context(path.open("wb"))
