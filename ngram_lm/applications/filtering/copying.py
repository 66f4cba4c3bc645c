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
    name_of,
)
from ngram_lm.text.reading.formats import id_format, record_format
from ngram_lm.text.reading.options import INPUT_FORMATS, TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import files_in
from ngram_lm.text.reading.signatures import FORMAT_OF_SUFFIX
from ngram_lm.text.writing.output import refuse_inside, refuse_misnamed, writing

Chosen = Iterable[tuple[Passage, Bools]]


def mirror_paths(
    given: list[Path], output: str | os.PathLike[str], options: TextOptions
) -> dict[Path, Path] | None:
    """If the output is meant as a folder, a file in it for each input file."""
    refuse_inside([folder := Path(output)], given)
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
        for file in files_in(path, options)
    ]
    if not len(dict(pairs)) == len({target for _, target in pairs}) == len(pairs):
        raise InputError(f"two inputs have the same name, so they cannot both go to {folder}")
    refuse_inside(list({target.parent for _, target in pairs}), given)
    with file_errors(f"write to {folder}"):
        for parent in {folder, *(target.parent for _, target in pairs)}:
            parent.mkdir(parents=True, exist_ok=True)
    return dict(pairs)


def copy_to_file(chosen: Chosen, sources: list[Path], target: Path, options: TextOptions) -> None:
    """All the sources must have one format, and the target's name must not promise another."""
    filled = [path for path in sources if is_stream(path) or path.stat().st_size]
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
    if form == "parquet" and target.suffix.lower() in COMPRESSION_SUFFIXES:
        raise OptionError(f"Parquet compresses itself, so {target} should end in .parquet")
    if named == "conllu":
        chosen = _all_in(chosen, named)
    _copy(chosen, filled, target, form)


def copy_to_files(chosen: Chosen, targets: dict[Path, Path], options: TextOptions) -> None:
    """Each input file's records go to its own target, which may be left empty."""
    groups = groupby(_by_file(chosen), lambda part: part[0].source)
    source, parts = next(groups, (None, iter(())))
    for path, target in targets.items():
        if source == name_of(path):
            _copy(parts, [path], target, _format_of(path, options))
            source, parts = next(groups, (None, iter(())))
        else:
            _copy((), [], target, _format_of(path, options))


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


def _copy(chosen: Chosen, sources: list[Path], target: Path, form: str) -> None:
    with writing(target, is_parquet=form == "parquet") as file:
        if form != "parquet":
            return _copy_lines(chosen, file)
        if file.isatty():
            raise OptionError("a terminal cannot show Parquet; give `-o FILE.parquet` or `-o DIR/`")
        from ngram_lm.text.writing.parquet import write_kept

        return write_kept(chosen, sources, file)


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
            raise InputError(
                f"{passage.source} has other columns than the input before it; give a folder as"
                " the output"
            )
        if passage.input_format != first[0].input_format:
            raise _cannot_share([first[0].input_format, passage.input_format])
        file.write(b"".join(compress(passage.rows, kept.tolist())))
