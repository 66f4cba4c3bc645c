"""Takes the documents out of Python objects: mappings, DataFrames and Hugging Face Datasets."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ngram_lm.errors import InputError
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage, by_size
from ngram_lm.text.reading.records import (
    BadRecords,
    document_rows,
    no_field,
    none_if_missing,
    require_document,
)

_MOST_ROWS = 4096


def is_frame(value: object) -> bool:
    """Whether it has named columns or fields. No library is imported to find out."""
    kind = type(value)
    return isinstance(value, Mapping) or hasattr(kind, "columns") or hasattr(kind, "column_names")


def refuse_frame(value: Any) -> None:
    """Iterating over it would give the names of its columns, as if they were words."""
    if is_frame(value):
        names = ", ".join(f"{name!r:.40}" for name in _names(value)[:10])
        raise InputError(
            f"this {type(value).__name__} is not a sentence or a list of them: it has the fields"
            f" {names}. Name the text with field=, or pass only the texts"
        )


def _names(frame: Any) -> list[Any]:
    if isinstance(frame, Mapping):
        return list(frame)
    return list(frame.column_names or () if hasattr(type(frame), "column_names") else frame.columns)


def records_of(frame: Any, field: str) -> Iterator[Mapping[str, Any]]:
    """The rows of a DataFrame, a Dataset, an Arrow table or a mapping of columns."""
    names = _names(frame)
    if names and field not in names:
        raise InputError(no_field(field, names))
    if names.count(field) > 1:
        raise InputError(f"several columns are named {field!r}")
    if isinstance(frame, Mapping):
        return _rows_of_columns(frame, field)
    if hasattr(type(frame), "features"):  # A Dataset gives its rows itself.
        return iter(frame.with_format(None))
    if hasattr(type(frame), "to_pylist"):
        starts = range(0, len(frame), _MOST_ROWS)
        return (row for start in starts for row in frame.slice(start, _MOST_ROWS).to_pylist())
    return _rows_of_columns({name: frame[name] for name in names}, field)


def _rows_of_columns(columns: Mapping[str, Any], field: str) -> Iterator[Mapping[str, Any]]:
    if isinstance(none_if_missing(columns.get(field)), str | None):  # A single record.
        return iter([columns])
    try:
        (_,) = set(map(len, columns.values()))
    except (TypeError, ValueError):
        raise InputError("the values of a mapping must be columns of the same length") from None
    return (dict(zip(columns, row)) for row in zip(*columns.values()))


def mapping_passages(
    records: Iterable[Any], options: TextOptions, size: int, bad: BadRecords
) -> Iterator[Passage]:
    def text_of(record: Any) -> str | None:
        if not isinstance(record, Mapping):
            raise InputError(f"field= needs mappings, and this is {record!r:.40}")
        if options.field not in record:
            raise InputError(no_field(options.field, record))
        return require_document(record[options.field], options.field)

    return _passages(records, text_of, options, size, bad.add)


def document_passages(documents: Iterable[Any], size: int) -> Iterator[Passage]:
    """A row for each text, whose lines are its sentences."""

    def text_of(document: Any) -> str | None:
        if hasattr(document, "as_py"):  # From an Arrow column.
            document = document.as_py()
        if not isinstance(document := none_if_missing(document), str | None):
            refuse_frame(document)
            raise InputError(f"a document is a str or None, not {document!r:.40}")
        return document

    def reject(place: str, problem: str) -> None:
        raise InputError(f"{place}: {problem}") from None

    return _passages(documents, text_of, TextOptions(), size, reject)


def _passages(
    items: Iterable[Any],
    text_of: Callable[[Any], str | None],
    options: TextOptions,
    size: int,
    reject: Callable[[str, str], None],
) -> Iterator[Passage]:
    def pairs() -> Iterator[tuple[Any, str]]:
        for index, item in enumerate(items):
            try:
                document = text_of(item)
            except InputError as problem:
                reject(f"the record at index {index}", problem.args[0])
            else:
                yield item, document or ""

    for batch in by_size(pairs(), lambda pair: len(pair[1]), size):
        originals, documents = zip(*batch)
        text, starts = document_rows(documents, options), range(len(batch))
        yield Passage(text, list(originals), "the records", document_starts=starts)
