"""Takes the documents out of JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any

import orjson

from ngram_lm.errors import InputError, option
from ngram_lm.text.reading.files import Lines
from ngram_lm.text.reading.folders import PartitionField
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Content, Passage
from ngram_lm.text.reading.records import (
    BadRecords,
    document_rows,
    require_document,
    value_of,
    without_field,
)

MAX_DEPTH = 200  # Of the fields that are written out again. Python's parser and writer recurse.
_NO_ARRAY = (
    f"{option('field')} needs a JSON object on each line; if the file is one JSON array, `jq -c"
    " '.[]'` turns it into such lines"
)


def json_passages(
    blocks: Iterable[Lines],
    name: str,
    options: TextOptions,
    partition: Sequence[PartitionField],
    bad: BadRecords,
) -> Iterator[Passage]:
    """The text is parsed only when it is needed, unless bad records have to be found first."""
    for block in blocks:
        originals = block.original.splitlines(True)
        lines: Sequence[int] = block.numbers
        if any(map(bytes.isspace, originals)):
            lines = [line for line, original in zip(lines, originals) if original.strip()]
            originals = list(filter(bytes.strip, originals))
        for field in partition:
            originals = _with_field(originals, field)
        text: Any = partial(_text, originals, lines, name, options, bad)
        if bad.are_skipped:
            text, originals, lines = _parse(originals, lines, name, options, bad)
        others = partial(_other_fields, originals, lines, name, options.field)
        starts = range(len(lines))
        yield Passage(text, originals, name, lines, document_starts=starts, other_fields=others)


def _with_field(originals: list[bytes], field: PartitionField) -> list[bytes]:
    """As the last one of each record that lacks it. The rest of the line stays as it is."""
    key, added = orjson.dumps(field.name), b"," + orjson.dumps({field.name: field.value})[1:]

    def extended(original: bytes) -> bytes:
        record = original.rstrip()
        with suppress(InputError):
            is_new = (key.isascii() and key not in record) or field.name not in parse_record(record)
            if is_new and record.endswith(b"}"):
                return record[:-1] + added + original[len(record) :]
        return original

    return list(map(extended, originals))


def _text(*arguments: Any) -> Content:
    return _parse(*arguments)[0]


def _parse(
    originals: list[bytes], lines: Sequence[int], name: str, options: TextOptions, bad: BadRecords
) -> tuple[Content, list[bytes], Sequence[int]]:
    """The text of the good records, the records themselves and their lines."""
    field = str(options.field)
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        texts = map(orjson.loads, originals)
        for key in [field] if field in orjson.loads(originals[0]) else field.split("."):
            texts = map(itemgetter(key), texts)
        return document_rows(list(texts), options), originals, lines
    documents, good, good_lines = [], [], []
    for line, original in zip(lines, originals):
        try:
            documents.append(require_document(value_of(field, parse_record(original)), field))
        except InputError as problem:
            bad.add(f"{name}, line {line}", problem.args[0])
        else:
            good.append(original)
            good_lines.append(line)
    return document_rows(documents, options), good, good_lines


def parse_record(original: bytes) -> dict[Any, Any]:
    """Slower than orjson, but reads all that Python writes: NaN, lone surrogates, huge integers."""
    try:
        record = json.loads(original.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(
            f"byte 0x{error.object[error.start]:02x} is not UTF-8; if the whole file is in another"
            f" encoding, give {option(encoding='NAME')}"
        ) from None
    except RecursionError:
        raise InputError("the record is nested too deeply") from None
    except ValueError as error:
        if original.lstrip().startswith(b"["):
            raise InputError(_NO_ARRAY) from None
        is_placed = isinstance(error, json.JSONDecodeError)
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}" if is_placed else error  # type: ignore[attr-defined]
        raise InputError(
            f"not a JSON record ({cause}); {option('field')} reads one JSON object on each line,"
            " Parquet, or a table whose name ends in .csv or .tsv. For a table with another name,"
            f" give {option(input_format='csv')} or {option(input_format='tsv')}"
        ) from None
    if not isinstance(record, dict):
        raise InputError(_NO_ARRAY)
    return record


def _other_fields(
    originals: list[bytes],
    lines: Sequence[int],
    name: str,
    field: str | None,
    with_text: bool = False,
) -> list[dict[str, Any]]:
    """Of records that `_parse` has accepted. orjson would round a huge integer."""
    field = None if with_text else field
    with suppress(ValueError, RecursionError, InputError):
        return _without(field, json.loads(b"[%s]" % b",".join(originals)))
    records = []
    for line, original in zip(lines, originals):
        try:
            records += _without(field, [parse_record(original)])
        except InputError as problem:
            raise InputError(f"{name}, line {line}: {problem.args[0]}") from None
    return records


def _without(field: str | None, records: list[dict[Any, Any]]) -> list[dict[Any, Any]]:
    if field is not None:
        records = [without_field(field, record) for record in records]
    _require_shallow(records)
    return records


def _require_shallow(level: list[Any]) -> None:
    for _ in range(MAX_DEPTH):
        level = [
            value
            for each in level
            for value in (each.values() if type(each) is dict else each)
            if type(value) is dict or type(value) is list
        ]
        if not level:
            return
    raise InputError(f"the record is nested too deeply: the limit is {MAX_DEPTH} levels")
