"""`score --group`: consecutive records that agree in some fields are scored as one text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ngram_lm.errors import InputError
from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.text.reading.passage import Passage, by_size
from ngram_lm.text.reading.records import find_column, no_field
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.tokenizing.unicode import UNSPACED, table_of


class _Record(NamedTuple):
    source: str
    group: Any
    line: int
    text: str
    other_fields: dict[str, Any]


class Members(NamedTuple):
    """The records of a passage whose rows are groups. Its `other_fields` go by record too."""

    lines: list[int]
    starts: list[int]  # In the bytes of the padded text.
    ends: list[int]


def grouped(
    passages: Iterable[Passage], fields: Sequence[str], tokenizer: Tokenizer, size: int
) -> Iterator[Passage]:
    """Each row is the joined text of a group. A group never goes on into the next file."""
    # Chinese is joined without spaces, unless spaces are what the tokenizer finds words by.
    always_spaced = not (tokenizer.file or tokenizer.segmenter.tokens_are_words)
    for _, records in groupby(_records(passages, fields), lambda record: record.source):
        groups = (list(group) for _, group in groupby(records, lambda record: record.group))
        for batch in by_size(groups, lambda group: sum(len(x.text) + 1 for x in group), size):
            yield _joined(batch, always_spaced)


def _records(passages: Iterable[Passage], fields: Sequence[str]) -> Iterator[_Record]:
    for part in (part for passage in passages for part in passage.parts):
        texts = part.padded_text.decode().split("\n")
        records = part.other_fields() if part.other_fields else []
        for line, text, others in zip(part.lines, texts, records):
            group = [_value(others, field, part.source, line) for field in fields]
            yield _Record(part.source, group, line, text, others)


def _value(record: dict[str, Any], field: str, source: str, line: int) -> Any:
    names = [field] if field in record else list(record)
    if not (found := find_column(field, names)):
        raise InputError(f"{source}, line {line}: {no_field(field, names)}")
    return record[names[found[0]]]


def _joined(groups: list[list[_Record]], always_spaced: bool) -> Passage:
    text, starts, ends = bytearray(), [], []
    for group in groups:
        before = ""
        for record in group:
            if before and record.text and _needs_space(before[-1], record.text[0], always_spaced):
                text += b" "
            starts.append(len(text))
            text += record.text.encode()
            ends.append(len(text))
            before = record.text or before
        text += b"\n"
    require_within(MAX_LINE_BYTES, len(text), "a group's length in bytes", "make smaller groups")
    records = [record for group in groups for record in group]
    return Passage(
        bytes(text),
        [],
        records[0].source,
        [group[0].line for group in groups],
        document_starts=range(len(groups)),
        other_fields=lambda: [record.other_fields for record in records],
        members=Members([record.line for record in records], starts, ends),
    )


def _needs_space(last: str, first: str, always_spaced: bool) -> bool:
    if last.isspace() or first.isspace():
        return False
    if always_spaced or last.isascii() or first.isascii():
        return True
    return not table_of(UNSPACED).take([ord(last), ord(first)], mode="clip").any()
