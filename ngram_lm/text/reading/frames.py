"""Takes the documents out of Python objects: mappings, DataFrames and Hugging Face Datasets."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import length_hint
from typing import Any

from ngram_lm.errors import InputError
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage, by_size
from ngram_lm.text.reading.records import (
    BadRecords,
    distinct_names,
    document_rows,
    holds_ids,
    no_field,
    none_if_missing,
    require_document,
    value_of,
    without_field,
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


def is_arrow(value: object) -> bool:
    """Whether it is one of Arrow's tables or columns."""
    return hasattr(type(value), "to_pylist")


def arrow_rows(rows: Any) -> Iterator[Any]:
    """Iterating over a column would give Arrow's scalars, and not Python's values."""
    starts = range(0, len(rows), _MOST_ROWS)
    return (row for start in starts for row in rows.slice(start, _MOST_ROWS).to_pylist())


def _names(frame: Any) -> list[Any]:
    if isinstance(frame, Mapping):
        return list(frame)
    if hasattr(type(frame), "collect"):
        raise InputError(
            f"this {type(frame).__name__} is a query, and has no rows yet; run it first, as with"
            " `.collect()`, or give the path of its files"
        )
    return list(frame.column_names or () if hasattr(type(frame), "column_names") else frame.columns)


def records_of(frame: Any, field: str) -> Iterator[Mapping[str, Any]]:
    """The rows of a DataFrame, a Dataset, an Arrow table or a mapping of columns."""
    names = _names(frame)
    outer = [name for name in names if f"{field}.".startswith(f"{name}.")]
    if names and not outer:
        raise InputError(no_field(field, names))
    if len(set(outer)) < len(outer):
        raise InputError(f"several columns are named {field!r}")
    if isinstance(frame, Mapping):
        is_one = not outer or isinstance(none_if_missing(frame[outer[-1]]), str | Mapping | None)
        return iter([frame]) if is_one else _rows_of_columns(names, list(frame.values()))
    if hasattr(type(frame), "features"):  # A Dataset gives its rows itself.
        return iter(frame.with_format(None))
    if is_arrow(frame):
        return arrow_rows(frame.rename_columns(distinct_names(names)))
    if hasattr(type(frame), "items"):  # In pandas, a name may stand for several columns.
        return _rows_of_columns(distinct_names(names), [column for _, column in frame.items()])
    return _rows_of_columns(names, [frame[name] for name in names])


def _rows_of_columns(names: list[Any], columns: list[Any]) -> Iterator[Mapping[str, Any]]:
    try:
        if len(set(map(len, columns))) > 1:
            raise ValueError
        rows = zip(*(arrow_rows(column) if is_arrow(column) else column for column in columns))
    except (TypeError, ValueError):
        raise InputError("the values of a mapping must be columns of the same length") from None
    return (dict(zip(names, row)) for row in rows)


def mapping_passages(
    records: Iterable[Any], options: TextOptions, size: int, bad: BadRecords
) -> Iterator[Passage]:
    def text_of(record: Any) -> Any:
        if not isinstance(record, Mapping):
            raise InputError(f"field= needs mappings, and this is {record!r:.40}")
        return require_document(value_of(str(options.field), record), options.field)

    for passage in _passages(records, text_of, options, size, bad.add):
        others = partial(_other_fields, passage.rows, str(options.field))
        yield replace(passage, other_fields=others)


def _other_fields(records: list[Any], field: str, with_text: bool = False) -> list[dict[str, Any]]:
    others = records if with_text else (without_field(field, record) for record in records)
    return [{name: none_if_missing(value) for name, value in each.items()} for each in others]


def document_passages(documents: Iterable[Any], size: int) -> Iterator[Passage]:
    """A row for each text, whose lines are its sentences."""

    def text_of(document: Any) -> Any:
        if hasattr(document, "as_py"):  # One of Arrow's scalars.
            document = document.as_py()
        if holds_ids(document):
            return require_document(document, None)
        if not isinstance(document := none_if_missing(document), str | None):
            refuse_frame(document)
            raise InputError(f"a document is a str or None, not {document!r:.40}")
        return document

    def reject(place: str, problem: str) -> None:
        raise InputError(f"{place}: {problem}") from None

    return _passages(documents, text_of, TextOptions(), size, reject)


def _passages(
    items: Iterable[Any],
    text_of: Callable[[Any], Any],
    options: TextOptions,
    size: int,
    reject: Callable[[str, str], None],
) -> Iterator[Passage]:
    def numbered() -> Iterator[tuple[int, Any, Any]]:
        for index, item in enumerate(items):
            try:
                document = text_of(item)
            except InputError as problem:
                reject(f"the record at index {index}", problem.args[0])
            else:
                yield index + 1, item, document

    for batch in by_size(numbered(), lambda each: length_hint(each[2]), size):
        numbers, originals, documents = zip(*batch)
        text, starts = document_rows(documents, options), range(len(batch))
        yield Passage(text, list(originals), "the records", numbers, document_starts=starts)
