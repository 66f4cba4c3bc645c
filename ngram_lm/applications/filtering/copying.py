"""Writes the records that are kept, in the format that they came in."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, compress, groupby
from pathlib import Path
from typing import IO

from ngram_lm.errors import InputError, OptionError, file_errors
from ngram_lm.runtime.kernels import Bools
from ngram_lm.text.reading.files import (
    COMPRESSION_SUFFIXES,
    STANDARD_STREAM,
    format_suffix,
    is_stream,
    list_files,
    name_of,
)
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.records import FORMAT_OF_SUFFIX, RecordFormat, record_format
from ngram_lm.text.writing.output import other_columns, writing

Chosen = Iterable[tuple[Passage, Bools]]


def mirror_paths(given: list[Path], output: str | os.PathLike[str]) -> dict[Path, Path] | None:
    """If the output is meant as a folder, a file in it for each input file."""
    folder = Path(output)
    is_plural = len(given) > 1 or any(path.is_dir() for path in given)
    is_new_folder = is_plural and not folder.suffix and not folder.exists()
    if folder == STANDARD_STREAM or not (
        folder.is_dir() or str(output).endswith(("/", os.sep)) or is_new_folder
    ):
        return None
    if STANDARD_STREAM in given:
        raise OptionError("standard input has no name to give to a file in `-o DIR`; name a file")
    pairs = [
        (file, folder.absolute() / (file.name if file == path else file.relative_to(path)))
        for path in given
        for file in list_files(path)
    ]
    if not len(dict(pairs)) == len({target for _, target in pairs}) == len(pairs):
        raise InputError(f"two inputs have the same name, so they cannot both go to {folder}")
    with file_errors(f"write to {folder}"):
        for parent in {folder, *(target.parent for _, target in pairs)}:
            parent.mkdir(parents=True, exist_ok=True)
    return dict(pairs)


def common_format(paths: list[Path], output: Path) -> RecordFormat | None:
    """The format of records that are to go to one file, whose name must not promise another."""
    found = {record_format(path) for path in paths if is_stream(path) or path.stat().st_size}
    if len(found) > 1:
        kinds = " and ".join(sorted(kind.value for kind in found))
        raise OptionError(f"{kinds} cannot share a file; give a folder as the output")
    named = FORMAT_OF_SUFFIX.get(format_suffix(output))
    kind = found.pop() if found else named
    if kind and named and kind is not named:
        raise OptionError(
            f"filter keeps records as they are, so it cannot write {kind.value} as {named.value};"
            f" give {output} another name"
        )
    if kind is RecordFormat.PARQUET and output.suffix.lower() in COMPRESSION_SUFFIXES:
        raise OptionError(f"Parquet compresses itself, so {output} should end in .parquet")
    return kind


def copy_to_file(chosen: Chosen, target: Path, kind: RecordFormat | None) -> None:
    with writing(target, is_parquet=kind is RecordFormat.PARQUET) as file:
        if kind is not RecordFormat.PARQUET:
            return _copy_lines(chosen, file)
        if file.isatty():
            raise OptionError("a terminal cannot show Parquet; give `-o FILE.parquet` or `-o DIR/`")
        from ngram_lm.text.writing.parquet import write_kept

        return write_kept(chosen, file)


def copy_to_files(chosen: Chosen, targets: dict[Path, Path], are_records: bool) -> None:
    """Each input file's records go to its own target, which may be left empty."""
    groups = groupby(_by_file(chosen), lambda part: part[0].source)
    source, parts = next(groups, (None, iter(())))
    for path, target in targets.items():
        kind = record_format(path) if are_records else None
        if source == name_of(path):
            copy_to_file(parts, target, kind)
            source, parts = next(groups, (None, iter(())))
        else:
            copy_to_file((), target, kind)


def _by_file(chosen: Chosen) -> Iterator[tuple[Passage, Bools]]:
    for passage, kept in chosen:
        start = 0
        for part in passage.parts:
            yield part, kept[start : (start := start + len(part.lines))]


def _copy_lines(chosen: Chosen, file: IO[bytes]) -> None:
    """Tables that go to one file share one header."""
    remaining = iter(chosen)
    if (first := next(remaining, None)) is None:
        return
    file.write(header := first[0].header)
    for passage, kept in chain([first], remaining):
        if passage.header.rstrip().lower() != header.rstrip().lower():
            raise other_columns(passage.source)
        file.write(b"".join(compress(passage.rows, kept.tolist())))
