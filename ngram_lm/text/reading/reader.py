"""The one reader: whatever a user may give as text becomes a stream of passages."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby, islice
from operator import length_hint
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ngram_lm.errors import InputError, OptionError, option
from ngram_lm.text.reading import files
from ngram_lm.text.reading.inputs import read_files
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import PASSAGE_BYTES as PASSAGE_BYTES
from ngram_lm.text.reading.passage import Passage, as_rows, encode_lines, with_ids
from ngram_lm.text.reading.records import BadRecords, none_if_missing
from ngram_lm.text.spans import ENDING, PADDING, SEPARATORS, count_tokens_and_separators
from ngram_lm.text.token_ids import TokenIds, are_ids, as_array, as_ids
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

Sentence: TypeAlias = str | Sequence[str] | Sequence[int] | NDArray[np.integer[Any]]
Text: TypeAlias = (
    str | os.PathLike[str] | Iterable[os.PathLike[str] | Sentence | Mapping[str, Any] | int]
)

_NO_SENTENCE = "a sentence must be a str, or a sequence of str tokens or of integer ids"


def given_paths(text: Text | None) -> list[Path] | None:
    """The files and folders that a text consists of, if it is known to be nothing else."""
    items = [Path(text)] if isinstance(text, str | os.PathLike) else text
    if isinstance(items, list | tuple) and items and all(isinstance(x, os.PathLike) for x in items):
        return [item if isinstance(item, Path) else Path(item) for item in items]
    return None


def paths_in(text: Text | None, options: TextOptions | None = None) -> list[Path] | None:
    """The same, with each folder replaced by its files. `options` says if they hold records."""
    if isinstance(text, files.Listing):
        return text
    if (given := given_paths(text)) is None:
        return None
    found = [file for path in given for file in files_in(path, options)]
    if options is not None and options.field is not None:
        from ngram_lm.text.reading.folders import partitioned

        found = partitioned(found, given)
    return files.Listing(found)


def files_in(path: Path, options: TextOptions | None) -> list[Path]:
    if options is None or options.field is None:
        return files.list_files(path)
    from ngram_lm.text.reading.folders import record_files

    return record_files(path, options)


def read(
    text: Text, options: TextOptions, size: int = PASSAGE_BYTES, eager: bool = False
) -> Iterator[Passage]:
    """Passages of about `size` bytes; if `eager`, of what a pipe holds when it is read."""
    passages = read_rows(text, options, size, eager)
    if given_paths(text) is None and options.input_format is None and not options.unwrap:
        from ngram_lm.text.reading.habits import checked_for_habits

        yield from map(checked_for_habits, islice(passages, 1))
    yield from passages


def read_rows(
    text: Text, options: TextOptions, size: int = PASSAGE_BYTES, eager: bool = False
) -> Iterator[Passage]:
    """The same, for rows that each stand alone, and so may well be single words."""
    bad, has_rows = BadRecords(options.skip_bad_records), False
    if (paths := paths_in(text, options)) is not None:
        passages = read_files(paths, options, size, eager, bad)
    else:
        passages = _as_document(_read_items(text, options, size, eager, bad))
    for passage in passages:
        has_rows = has_rows or bool(passage.document_starts)
        yield replace(passage, is_unwrapped=True) if options.unwrap else passage
    bad.report(has_rows)


def _as_document(passages: Iterator[Passage]) -> Iterator[Passage]:
    for first in islice(passages, 1):
        is_marked = first.document_starts or first.other_fields
        yield first if is_marked else replace(first, document_starts=(0,))
    yield from passages


def _read_items(
    text: Any, options: TextOptions, size: int, eager: bool, bad: BadRecords
) -> Iterator[Passage]:
    from ngram_lm.text.reading import frames
    from ngram_lm.text.reading.unwrap import unwrap

    if options.field is not None and frames.is_frame(text):
        text = frames.records_of(text, options.field)
    items = _iterable(text.sents() if hasattr(text, "sents") else text)  # NLTK's corpus readers.
    if are_ids(items) or (isinstance(items, np.ndarray) and items.dtype.kind in "iu"):
        from ngram_lm.text.reading.id_arrays import array_passages

        options.require_fit("npy")
        array = items if isinstance(items, np.ndarray) else as_ids(items)
        yield from array_passages(array, options, size)
        return
    if isinstance(items, list | tuple) and items and all(map(_names_a_file, items)):
        raise InputError(
            "a list of str holds sentences, but these all name files; wrap each in pathlib.Path"
        )
    for kind, group in groupby(items, type):
        if issubclass(kind, os.PathLike):
            yield from read_files(paths_in(list(group), options) or [], options, size, eager, bad)
        elif options.field is not None and issubclass(kind, str):
            raise OptionError("field= is for files and records, but this text is of plain str")
        elif options.field is not None:
            yield from frames.mapping_passages(group, options, size, bad)
        elif options.input_format in ("conllu", "vertical") and issubclass(kind, str):
            raise OptionError("input_format= is for files, but this text is of plain str")
        elif options.unwrap and issubclass(kind, str):
            yield from batches(unwrap(group), size)
        else:
            passages = batches(group, size)
            yield from map(with_ids, passages) if options.ids else passages


def _names_a_file(item: object) -> bool:
    return isinstance(item, str) and os.path.isfile(item)


def _as_python(items: Any) -> Any:
    """A frame is refused, an Arrow column gives Python's own values, and a tensor an array."""
    if isinstance(items, list | tuple | np.ndarray):
        return items
    from ngram_lm.text.reading import frames

    frames.refuse_frame(items)
    return frames.arrow_rows(items) if frames.is_arrow(items) else as_array(items)


def _iterable(text: Any) -> Any:
    if not np.iterable(text := _as_python(text)):
        raise InputError(f"a text is a path or an iterable of sentences, not {text!r:.40}")
    return text


def batches(sentences: Iterable[Any], size: int = PASSAGE_BYTES) -> Iterator[Passage]:
    """Python sentences as passages, a row for each."""
    remaining = iter(_iterable(sentences))
    sample = list(islice(remaining, 16))
    count = min(16 * size // (sum(map(length_hint, sample)) + 16) + 1, 4096)
    remaining = chain(sample, remaining)
    while batch := list(islice(remaining, count)):
        passages = _join(batch)
        yield from passages
        length = sum(map(_length, passages))
        count = max(1, min(16 * count, count * size // length))


def _length(passage: Passage) -> int:
    rows = passage.parsed
    return len(rows) if isinstance(rows, bytes) else 4 * len(rows.ids) + len(rows.ends)


def documents(texts: Iterable[str | None], size: int = PASSAGE_BYTES) -> Iterator[Passage]:
    """Python texts as passages, a row for each, exactly as if each were a record's field."""
    from ngram_lm.text.reading.frames import document_passages

    if isinstance(texts, str | bytes | os.PathLike):
        raise InputError("the documents must be a list of texts; put a single one in a list")
    return document_passages(_iterable(texts), size)


def one_sentence(sentence: Sentence, tokenizer: Tokenizer) -> bytes:
    """A sentence as one tokenised row, with the ENDING."""
    if not isinstance(sentence, str):
        if are_ids(tokens := _sized(sentence)):
            return tokenizer.spell(TokenIds.of_rows([tokens])) + PADDING
        return tokenizer.fold(_join_tokens([tokens])) + PADDING
    if ">" not in sentence or ("s>" not in sentence and "S>" not in sentence):  # No markers.
        if sentence.isascii() and (table := tokenizer.ascii_table):
            return sentence.encode().translate(table) + ENDING
        if tokenizer.leaves_alone(sentence):
            return sentence.encode() + ENDING
    return tokenizer(encode_lines([tokenizer.flatten(sentence)])) + PADDING


def _flatten(sentence: str) -> str:
    return sentence.replace("\n", " ").replace("\r", " ")


def _join(batch: list[Any]) -> list[Passage]:
    with suppress(TypeError):  # Not every sentence is a str.
        return [Passage(as_rows(batch, _flatten), batch)]
    runs = groupby(batch, lambda sentence: isinstance(sentence, str))
    listed = ((is_str, list(run)) for is_str, run in runs)
    return [_join(run)[0] if is_str else _token_lists(run) for is_str, run in listed]


def _sized(tokens: Any) -> Any:
    if isinstance(tokens, list | tuple):
        return tokens
    tokens = _as_python(tokens)
    return list(tokens) if hasattr(tokens, "__next__") else tokens


def _token_lists(batch: list[Any]) -> Passage:
    batch = list(map(_sized, batch))
    if are_ids(next((row for row in batch if length_hint(row)), None)):
        if not all(map(np.iterable, batch)):
            raise InputError(_NO_SENTENCE)
        return Passage(TokenIds.of_rows(batch), batch, is_tokenized=True)
    return Passage(_join_tokens(batch), batch, is_tokenized=True)


def _join_tokens(batch: list[Any]) -> bytes:
    try:
        text, sizes = encode_lines(map(" ".join, batch)), list(map(len, batch))
    except TypeError:
        has_gaps = any(none_if_missing(each) is None for each in batch)
        fix = f"; for a column with empty cells, give its table and {option(field='NAME')}"
        raise InputError(_NO_SENTENCE + fix * has_gaps) from None
    # Joining puts one separator after each token, and one for each empty sentence.
    if count_tokens_and_separators(text) != (sum(sizes), sum(sizes) + sizes.count(0)):
        separators = set(SEPARATORS.decode())
        bad = next(t for tokens in batch for t in tokens if not t or separators.intersection(t))
        raise InputError(
            f"the token {bad[:40]!r} is empty or holds white space; drop it, split it or join"
            " its parts with '_'"
        )
    return text
