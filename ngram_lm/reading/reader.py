"""The one reader: whatever a user may give as text becomes a stream of passages."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby, islice
from operator import length_hint
from pathlib import Path
from typing import Any, TypeAlias

from ngram_lm.errors import InputError, OptionError
from ngram_lm.reading import files
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.passage import Passage, as_rows, encode_lines
from ngram_lm.reading.records import json_passages, table_passages
from ngram_lm.reading.refusals import refuse_other_formats
from ngram_lm.reading.unwrap import unwrap
from ngram_lm.text.spans import ENDING, PADDING, SEPARATORS, count_tokens_and_separators
from ngram_lm.tokenizing.tokenizer import Tokenizer

Sentence: TypeAlias = str | Sequence[str]
Text: TypeAlias = str | os.PathLike[str] | Iterable[os.PathLike[str] | Sentence]

PASSAGE_BYTES = 1 << 20
_DELIMITERS = {".csv": ",;\t", ".tsv": "\t"}


def given_paths(text: Text | None) -> list[Path] | None:
    """The files and folders that a text consists of, if it is known to be nothing else."""
    items = [Path(text)] if isinstance(text, str | os.PathLike) else text
    if isinstance(items, list | tuple) and items and all(isinstance(x, os.PathLike) for x in items):
        return list(map(Path, items))
    return None


def paths_in(text: Text | None) -> list[Path] | None:
    """The same, with each folder replaced by its files."""
    paths = given_paths(text)
    return paths and [file for path in paths for file in files.list_files(path)]


def read(
    text: Text, options: TextOptions, size: int = PASSAGE_BYTES, eager: bool = False
) -> Iterator[Passage]:
    """Passages of about `size` bytes; if `eager`, of what a pipe holds when it is read."""
    if (paths := paths_in(text)) is not None:
        for path in paths:
            passages = _read_file(path, options, size, eager)
            yield from _as_document(passages) if options.field is None else passages
    else:
        yield from _as_document(_read_items(text, options, size, eager))


def _as_document(passages: Iterator[Passage]) -> Iterator[Passage]:
    for first in islice(passages, 1):
        yield first if first.document_starts else replace(first, document_starts=(0,))
    yield from passages


def _read_items(text: Text, options: TextOptions, size: int, eager: bool) -> Iterator[Passage]:
    items: Any = text.sents() if hasattr(text, "sents") else text  # An NLTK corpus reader.
    if isinstance(items, list | tuple) and items and all(map(_names_a_file, items)):
        raise InputError(
            "a list of str holds sentences, but these all name files; wrap each in pathlib.Path"
        )
    for kind, group in groupby(items, type):
        if issubclass(kind, os.PathLike):
            yield from read(list(group), options, size, eager)
        elif options.field is not None:
            raise OptionError("field= is for files; give the documents' text as sentences")
        elif issubclass(kind, str) and options.unwrap:
            yield from batches(unwrap(group), size)
        else:
            yield from batches(group, size)


def _names_a_file(item: object) -> bool:
    return isinstance(item, str) and os.path.isfile(item)


def _read_file(path: Path, options: TextOptions, size: int, eager: bool) -> Iterator[Passage]:
    name, blocks = files.name_of(path), _read_blocks(path, options, size, eager)
    delimiters = _DELIMITERS.get(files.format_suffix(path))
    if options.field is not None and delimiters:
        return table_passages(blocks, name, options, delimiters, size)
    if options.field is not None:
        return json_passages(blocks, name, options)
    if options.unwrap:
        lines = (line for block in blocks for line in block.text.decode().split("\n")[:-1])
        return (replace(passage, source=name) for passage in batches(unwrap(lines), size))
    return (Passage(block.text, block.original, name, block.numbers) for block in blocks)


def _read_blocks(path: Path, options: TextOptions, size: int, eager: bool) -> Iterator[files.Lines]:
    name, chunks = files.name_of(path), files.read_chunks(path, size, eager)
    if not options.is_utf8:
        chunks = files.transcode(chunks, options.encoding, name)
    for block in files.whole_lines(chunks, name):
        if block.numbers[0] == 1:
            refuse_other_formats(block.text, path, options)
        files.require_utf8(block, name)
        yield block


def batches(sentences: Iterable[Any], size: int = PASSAGE_BYTES) -> Iterator[Passage]:
    """Python sentences as passages, a row for each."""
    remaining = iter(sentences)
    sample = list(islice(remaining, 16))
    count = min(16 * size // (sum(map(length_hint, sample)) + 16) + 1, 4096)
    remaining = chain(sample, remaining)
    while batch := list(islice(remaining, count)):
        passages = _join(batch)
        yield from passages
        length = sum(len(passage.text) for passage in passages)
        count = max(1, min(16 * count, count * size // length))


def one_sentence(sentence: Sentence, tokenizer: Tokenizer) -> bytes:
    """A sentence as one tokenised row, with the ENDING."""
    if not isinstance(sentence, str):
        return _join_tokens([_sized(sentence)]) + PADDING
    if sentence.isascii() and (table := tokenizer.ascii_table):
        return sentence.encode().translate(table) + ENDING
    if tokenizer.leaves_alone(sentence):
        return sentence.encode() + ENDING
    return tokenizer(encode_lines([_flatten(sentence)])) + PADDING


def _flatten(sentence: str) -> str:
    return sentence.replace("\n", " ").replace("\r", " ")


def _join(batch: list[Any]) -> list[Passage]:
    with suppress(TypeError):  # Not every sentence is a str.
        return [Passage(as_rows(batch, _flatten), batch)]
    runs = groupby(batch, lambda sentence: isinstance(sentence, str))
    listed = ((is_str, list(run)) for is_str, run in runs)
    return [_join(run)[0] if is_str else _token_lists(run) for is_str, run in listed]


def _sized(tokens: Any) -> Any:
    return list(tokens) if hasattr(tokens, "__next__") else tokens


def _token_lists(batch: list[Any]) -> Passage:
    batch = list(map(_sized, batch))
    return Passage(_join_tokens(batch), batch, is_tokenized=True)


def _join_tokens(batch: list[Any]) -> bytes:
    try:
        text, sizes = encode_lines(map(" ".join, batch)), list(map(len, batch))
    except TypeError:
        raise InputError("a sentence must be a str or a sequence of str tokens") from None
    # Joining puts one separator after each token, and one for each empty sentence.
    if count_tokens_and_separators(text) != (sum(sizes), sum(sizes) + sizes.count(0)):
        separators = set(SEPARATORS.decode())
        bad = next(t for tokens in batch for t in tokens if not t or separators.intersection(t))
        raise InputError(
            f"the token {bad[:40]!r} is empty or holds white space; drop it, split it or join"
            " its parts with '_'"
        )
    return text
