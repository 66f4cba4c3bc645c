"""What the formats of records share. A record's text is a document, whose lines are sentences."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ngram_lm.errors import InputError, option, warn
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import PADDED_BREAK, Content, encode_lines
from ngram_lm.text.token_ids import TokenIds, are_ids, as_array


class BadRecords:
    """Stops at the first malformed record, or else counts those that are skipped."""

    def __init__(self, are_skipped: bool) -> None:
        self.are_skipped, self.count, self.first = are_skipped, 0, ""

    def add(self, place: str, problem: object) -> None:
        if not self.are_skipped:
            raise InputError(
                f"{place}: {problem}. To leave out such records, give"
                f" {option(skip_bad_records=True)}"
            ) from None
        self.count += 1
        self.first = self.first or f"{place}: {problem}"

    def report(self, were_any_good: bool) -> None:
        if self.count and not were_any_good:
            raise InputError(f"no record could be read. The first is {self.first}")
        if self.count:
            records = "bad record" if self.count == 1 else "bad records"
            warn(f"skipped {self.count:,} {records}. The first is {self.first}")


def no_field(field: str | None, found: Iterable[object]) -> str:
    names = ", ".join(f"{name!r:.60}" for name in found) or "none"
    return f"there is no field {field!r}; the fields found are {names}"


def find_column(field: str, names: Sequence[str]) -> list[int]:
    """Where a table has this name; or else the same name in another case, or with spaces."""
    exact = [at for at, name in enumerate(names) if name == field]
    return exact or [at for at, name in enumerate(names) if _loose(name) == _loose(field)]


def _loose(name: str) -> str:
    return " ".join(name.split()).casefold()


def distinct_names(names: Sequence[Any]) -> list[Any]:
    """A name that is repeated gets a number: `note`, `note.1`."""
    taken, repeats, distinct = set(names), dict[Any, int](), []
    for name in names:
        new = name
        while name in repeats and new in taken:
            repeats[name] += 1
            new = f"{name}.{repeats[name]}"
        repeats.setdefault(name, 0)
        taken.add(new)
        distinct.append(new)
    return distinct


def keys_to(field: str, record: Any) -> list[Any] | None:
    """The keys that lead to a field, if it is there. Where no key has its dots, they are a path."""
    if not isinstance(record, Mapping):
        return [] if none_if_missing(record) is None else None  # All that a null holds is null.
    if field in record:
        return [field]
    if field.isdecimal() and int(field) in record:  # As pandas labels a table with no header.
        return [int(field)]
    for dot in (at for at, letter in enumerate(field) if letter == "."):
        outer, inner = field[:dot], field[dot + 1 :]
        if outer in record and (keys := keys_to(inner, record[outer])) is not None:
            return [outer, *keys]
    return None


def value_of(field: str, record: Any) -> Any:
    if (keys := keys_to(field, record)) is None:
        raise InputError(no_field(field, _dotted_names(field, record)))
    for key in keys:
        record = record[key]
    return record


def _dotted_names(field: str, record: Mapping[Any, Any]) -> list[Any]:
    """Those inside the field with which the path starts, if there is one."""
    inner = record.get(outer := field.partition(".")[0])
    return [f"{outer}.{name}" for name in inner] if isinstance(inner, Mapping) else list(record)


def without_field(field: str, record: Mapping[Any, Any]) -> dict[Any, Any]:
    """A copy. The mappings on the way to the field are copied too."""
    *outer, last = [field] if field in record else keys_to(field, record) or [field]
    inner = copy = dict(record)
    for key in outer:
        inner[key] = dict(inner[key])
        inner = inner[key]
    inner.pop(last, None)
    return copy


def named_value(field: str, record: Mapping[Any, Any]) -> Any:
    """For a field beside the text. As for the text's column, the case of its name may differ."""
    if keys_to(field, record) is None and (found := find_column(field, [*map(str, record)])):
        return list(record.values())[found[0]]
    return value_of(field, record)


def none_if_missing(value: Any) -> Any:
    """pandas marks a missing text with NaN or NA, and Python's `json` writes that NaN out."""
    is_nan = isinstance(value, float) and value != value
    return None if is_nan or type(value).__name__ == "NAType" else value


def holds_ids(value: Any) -> bool:
    return are_ids(value) or (isinstance(value, list) and not value)


def require_document(value: Any, field: str | None) -> Any:
    """A record's text, or its token ids. `None` is a text with no words."""
    if not isinstance(value, str) and holds_ids(row := as_array(value)):
        return TokenIds.of_rows([row]).ids
    if not isinstance(value := none_if_missing(value), str | None):
        inner = next(iter(value), None) if isinstance(value, Mapping) else None
        hint = f"; a field inside it has a name such as '{field}.{inner}'" * bool(inner)
        raise InputError(
            f"the field {field!r} holds {reprlib.repr(value)}, which is not text{hint}"
        )
    encode_lines([value or ""])
    return value


def document_rows(documents: Sequence[Any], options: TextOptions) -> Content:
    """A row for each document, with CR between its lines."""
    if not set(map(type, documents)) <= {str, type(None)} and any(map(holds_ids, documents)):
        if not all(each is None or holds_ids(each) for each in documents):
            raise InputError("some of the records hold token ids, and others hold text")
        return TokenIds.of_rows([() if each is None else each for each in documents])
    rows: Iterable[str] = ("" if text is None else text for text in documents)
    if options.unwrap:
        from ngram_lm.text.reading.unwrap import unwrap

        rows = ("\r".join(unwrap(_breaks_as_cr(text, "\r").split("\r"))) for text in rows)
    elif options.keep_empty_lines:
        rows = (_breaks_as_cr(text, PADDED_BREAK) for text in rows)
    else:  # A CRLF leaves an empty line, which is ignored.
        rows = [text.replace("\n", "\r") for text in rows]
    return encode_lines(rows)


def _breaks_as_cr(text: str, for_crlf: str) -> str:
    """A break at the very end starts no further line."""
    return text.removesuffix("\n").removesuffix("\r").replace("\r\n", for_crlf).replace("\n", "\r")
