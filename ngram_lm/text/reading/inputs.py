"""Reads files as passages, each in its own format."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from ngram_lm.text.reading import files
from ngram_lm.text.reading.formats import id_format, record_format, refuse_binary, text_format
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import (
    PASSAGE_BYTES,
    Passage,
    by_size,
    encode_lines,
    joined,
    with_ids,
)
from ngram_lm.text.reading.records import BadRecords

_FILE_BYTES = 256  # About what a file adds to a shared passage, besides its text.


def read_lines(
    path: Path, options: TextOptions, size: int = PASSAGE_BYTES, eager: bool = False
) -> Iterator[files.Lines]:
    """A text file as blocks of lines in UTF-8, whatever those lines hold."""
    name = files.name_of(path)
    for block in _unchecked_lines(path, name, options, size, eager):
        files.require_utf8(block, name)
        yield block


def lines_of(path: Path, encoding: str) -> list[str]:
    """Those of a small file, which may well look like a table."""
    blocks = read_lines(path, TextOptions(encoding=encoding))
    return b"".join(block.text for block in blocks).decode().split("\n")[:-1]


def _unchecked_lines(
    path: Path, name: str, options: TextOptions, size: int, eager: bool
) -> Iterator[files.Lines]:
    chunks = files.read_chunks(path, size, eager)
    if not options.is_utf8:
        start = next(chunks, b"")
        refuse_binary(start, name, options)
        chunks = files.transcode(chain([start], chunks), options.encoding, name)
    for block in files.whole_lines(chunks, name):
        if block.numbers[0] == 1:
            refuse_binary(block.original, name, options)
        yield block


def read_files(
    paths: list[Path], options: TextOptions, size: int, eager: bool, bad: BadRecords
) -> Iterator[Passage]:
    passages = chain.from_iterable(_read_file(path, options, size, eager, bad) for path in paths)
    return passages if eager or len(paths) == 1 else _sharing(passages, size)


def _sharing(passages: Iterable[Passage], size: int) -> Iterator[Passage]:
    """Small files share a passage, since each passage has a fixed cost."""
    parts, used = list[Passage](), 0
    for passage in passages:
        length = _FILE_BYTES + _length(passage, size)
        if parts and (used + length > size or not _are_alike(passage, parts[0])):
            yield joined(parts)
            parts, used = [], 0
        if 8 * length > size and not parts:
            yield passage
        else:
            parts.append(passage)
            used += length
    if parts:
        yield joined(parts)


def _are_alike(one: Passage, other: Passage) -> bool:
    return (one.header, one.input_format) == (other.header, other.input_format)


def _length(passage: Passage, otherwise: int) -> int:
    if isinstance(passage.original, bytes):
        return len(passage.original)
    return sum(map(len, passage.original)) if isinstance(passage.original, list) else otherwise


def _read_file(
    path: Path, options: TextOptions, size: int, eager: bool, bad: BadRecords
) -> Iterator[Passage]:
    name = files.name_of(path)
    if id_form := id_format(path, options):
        from ngram_lm.text.reading.id_arrays import file_passages

        options.require_fit(id_form)
        return file_passages(path, id_form, options, size)
    if options.field is None:
        return _plain_passages(path, name, options, size, eager)
    from ngram_lm.text.reading.folders import partition_of

    form, partition = record_format(path, options), partition_of(path)
    options.require_fit(form)
    if form == "jsonl":  # Its parser checks the UTF-8, record by record.
        from ngram_lm.text.reading.json_lines import json_passages

        blocks = _unchecked_lines(path, name, options, size, eager)
        return json_passages(blocks, name, options, partition, bad)
    if form == "parquet":
        from ngram_lm.text.reading.parquet import parquet_passages

        return parquet_passages(path, name, options, size)
    from ngram_lm.text.reading.delimited import table_passages

    blocks = read_lines(path, options, size, eager)
    return table_passages(blocks, name, options, form, partition, size, bad)


def _plain_passages(
    path: Path, name: str, options: TextOptions, size: int, eager: bool
) -> Iterator[Passage]:
    rest = read_lines(path, options, size, eager)
    first = list(islice(rest, 1 if eager else 2))  # A last line with no end is a block of its own.
    form = text_format(b"".join([block.text for block in first]), path, options)
    blocks = chain(first, rest)
    if form != "text":
        from ngram_lm.text.reading.vertical import vertical_passages

        options.require_fit(form)
        yield from vertical_passages(blocks, name, form)
        return
    if options.unwrap:
        from ngram_lm.text.reading.unwrap import numbered_paragraphs

        lines = (line for block in blocks for line in block.text.decode().split("\n")[:-1])
        numbered = numbered_paragraphs(lines)
        for index, batch in enumerate(by_size(numbered, lambda each: len(each[1]), size)):
            firsts, paragraphs = [line for line, _ in batch], [text for _, text in batch]
            starts: tuple[int, ...] = () if index else (0,)
            yield Passage(
                encode_lines(paragraphs), paragraphs, name, firsts, document_starts=starts
            )
        return
    for text, original, numbers in blocks:
        starts = (0,) if numbers[0] == 1 else ()
        passage = Passage(text, original, name, numbers, document_starts=starts)
        yield with_ids(passage) if options.ids else passage
