"""Writes the records that are kept, in the format that they came in."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import compress, groupby
from pathlib import Path
from typing import IO, Any

import numpy as np

from ngram_lm.errors import InputError, OptionError, option
from ngram_lm.runtime.kernels import Bools
from ngram_lm.text.reading.files import STANDARD_STREAM, Listing, format_suffix, is_stream, name_of
from ngram_lm.text.reading.formats import id_format, record_format
from ngram_lm.text.reading.options import INPUT_FORMATS, TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, given_paths, paths_in
from ngram_lm.text.reading.signatures import FORMAT_OF_SUFFIX
from ngram_lm.text.spans import PADDING, concatenate, line_ends
from ngram_lm.text.writing.folders import OutputFolder, is_folder_meant
from ngram_lm.text.writing.output import (
    refuse_compressed_parquet,
    refuse_misnamed,
    refuse_overwriting,
    writing,
)

# Passages, and which of their rows to keep. For buckets, the mask has a row for each bucket.
Chosen = Iterable[tuple[Passage, Bools]]
_Write = Callable[[Passage, Bools], None]

_FEW = 200


class Destination:
    """One file; or a folder with a file for each input, or with such a folder for each bucket.

    Making it checks the names. The records must then be chosen from its `sources`.
    """

    def __init__(
        self,
        text: Text,
        output: str | os.PathLike[str],
        options: TextOptions,
        buckets: int = 0,
        resume: bool = False,
        protected: Iterable[Any] = (),
    ) -> None:
        if (given := given_paths(text)) is None:
            raise OptionError("write() is for files; iterate over a selection of Python objects")
        self.path, self.options, self.folder = Path(output), options, None
        is_plural = buckets or len(given) > 1 or any(each.is_dir() for each in given)
        is_new = not (self.path.suffix or self.path.exists() or self.path == STANDARD_STREAM)
        if is_folder_meant(given, f"{output}/" if is_plural and is_new else output, resume):
            inner = [Path(str(bucket)) for bucket in range(buckets)] or [Path()]
            self.folder = OutputFolder(
                given, self.path, options, lambda _, name: [x / name for x in inner], protected
            )
            if buckets:
                _refuse_further_bucket(self.path / str(buckets), self.folder.names.values())
        elif buckets:
            raise OptionError(
                f"{option('buckets')} writes a folder for each bucket, so it needs `-o DIR/`"
            )
        self.sources = (
            self.folder.sources if self.folder else Listing(paths_in(given, options) or [])
        )
        if not self.folder:
            refuse_overwriting([output], [self.sources, *protected])


def _refuse_further_bucket(bucket: Path, names: Iterable[Path]) -> None:
    """Its records would be in the output twice."""
    if left := next((name for name in names if (bucket / name).exists()), None):
        raise OptionError(
            f"{bucket / left} is from a run with more buckets, and this run would not replace it;"
            f" empty {bucket.parent}, or name another folder"
        )


def kept_rows(chosen: Chosen) -> Iterator[tuple[int, Any]]:
    """Each after the number of its bucket. A line of a file comes as `str`, without its end."""
    for passage, kept in chosen:
        rows, (places, buckets) = passage.rows, np.nonzero(np.atleast_2d(kept).T)
        for bucket, row in zip(buckets.tolist(), map(rows.__getitem__, places.tolist())):
            yield bucket, row.decode().rstrip("\r\n") if isinstance(row, bytes) else row


def copy_to_file(chosen: Chosen, destination: Destination) -> None:
    """All the sources must have one format, and the target's name must not promise another."""
    sources, target, options = destination.sources, destination.path, destination.options
    filled = list(filter(_may_have_rows, sources))
    named = FORMAT_OF_SUFFIX.get(format_suffix(target))
    found = sorted({_format_of(path, options) for path in filled})
    if len(found) > 1:
        raise _cannot_share(found)
    form = found[0] if found else named or "text"
    if named and named != form and options.field is not None:
        raise OptionError(
            f"filter keeps records as they are, so it cannot write {INPUT_FORMATS[form]} as"
            f" {INPUT_FORMATS[named]}; give {target} another name"
        )
    own = {format_suffix(path) for path in sources} if named != "parquet" else set()
    fitting = [suffix for suffix, each in FORMAT_OF_SUFFIX.items() if each in (form, "conllu")]
    refuse_misnamed(target, INPUT_FORMATS[form], *fitting, *own)
    if form == "parquet":
        refuse_compressed_parquet(target)
    if named == "conllu":
        chosen = _all_in(chosen, named)
    _copy(chosen, filled, [target], form)


def copy_to_files(
    chosen: Chosen,
    targets: Mapping[Path, list[Path]],
    options: TextOptions,
    note_written: Callable[[Path], None] = lambda _: None,
) -> None:
    """Each input file's records go to its own targets, which may be left empty."""
    names = set(map(name_of, targets))
    wanted = (part for part in _by_file(chosen) if part[0].source in names)
    groups = groupby(wanted, lambda part: part[0].source)
    source, parts = next(groups, (None, iter(())))
    for path, own in targets.items():
        has_rows = source == name_of(path)
        _copy(parts if has_rows else (), [path] * has_rows, own, _format_of(path, options))
        note_written(path)
        if has_rows:
            source, parts = next(groups, (None, iter(())))


def _may_have_rows(path: Path) -> bool:
    return path == STANDARD_STREAM or bool(path.stat().st_size) or is_stream(path)


def _format_of(path: Path, options: TextOptions) -> str:
    """Without `--field`, only reading a file shows whether it is CoNLL-U."""
    if id_format(path, options):
        raise OptionError(f"filter cannot write the array {path}; give its rows as records")
    return "text" if options.field is None else record_format(path, options)


def _cannot_share(formats: Iterable[str]) -> OptionError:
    names = " and ".join(INPUT_FORMATS[each] for each in formats)
    return OptionError(f"{names} cannot share a file; give a folder as the output")


def _all_in(chosen: Chosen, form: str) -> Chosen:
    for passage, kept in chosen:
        if passage.input_format != form:
            raise OptionError(
                f"filter keeps lines as they are, so it cannot write {passage.source} as"
                f" {INPUT_FORMATS[form]}; give the output another name"
            )
        yield passage, kept


def _copy(chosen: Chosen, sources: list[Path], targets: list[Path], form: str) -> None:
    with ExitStack() as stack:
        writers = []
        for target in targets:
            file = stack.enter_context(writing(target, is_parquet=form == "parquet"))
            writers.append(stack.enter_context(_writer(sources, file, form)))
        for passage, kept in chosen:
            for write, own in zip(writers, np.atleast_2d(kept)):
                write(passage, own)


def _writer(sources: list[Path], file: IO[bytes], form: str) -> AbstractContextManager[_Write]:
    if form != "parquet":
        return nullcontext(_LineCopier(file))
    from ngram_lm.text.writing.parquet import copying_rows

    return copying_rows(sources, file)


def _by_file(chosen: Chosen) -> Iterator[tuple[Passage, Bools]]:
    for passage, kept in chosen:
        start = 0
        for part in passage.parts:
            yield part, kept[..., start : (start := start + len(part.lines))]


class _LineCopier:
    """Tables that go to one file share one header."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._first: tuple[bytes, str] | None = None

    def __call__(self, passage: Passage, kept: Bools) -> None:
        if self._first is None:
            self._first = passage.header, passage.input_format
            self._file.write(passage.header)
        header, form = self._first
        if passage.header.rstrip().lower() != header.rstrip().lower():
            raise InputError(
                f"{passage.source} has other columns than the input before it; give a folder as"
                " the output"
            )
        if passage.input_format != form:
            raise _cannot_share([form, passage.input_format])
        self._file.write(_kept_bytes(passage, kept))


def _kept_bytes(passage: Passage, kept: Bools) -> bytes:
    """Many lines are copied without an object for each, unless a CR alone ends some."""
    text = passage.original
    if isinstance(text, bytes) and len(kept) > _FEW and len(ends := line_ends(text)) == len(kept):
        return concatenate(text + PADDING, np.append(0, ends[:-1])[kept], ends[kept])
    return b"".join(compress(passage.rows, kept.tolist()))
