"""`score --group`: consecutive records that agree in some fields are scored as one text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.text.reading.joining import JOINT, gap_between, joint_for
from ngram_lm.text.reading.passage import GroupRecords, Passage, by_size
from ngram_lm.text.reading.records import named_value
from ngram_lm.text.tokenizing.tokenizer import Tokenizer


class _GroupedRecord(NamedTuple):
    source: str
    group: Any
    line: int
    text: str
    other_fields: dict[str, Any]


def grouped(
    passages: Iterable[Passage], fields: Sequence[str], tokenizer: Tokenizer, size: int
) -> Iterator[Passage]:
    """Each row is the joined text of a group. A group never goes on into the next file."""
    for _, records in groupby(_records(passages, fields), lambda record: record.source):
        groups = _groups(records, fields)
        for batch in by_size(groups, lambda group: sum(len(x.text) + 1 for x in group), size):
            yield _joined(batch, tokenizer)


def _groups(
    records: Iterable[_GroupedRecord], fields: Sequence[str]
) -> Iterator[list[_GroupedRecord]]:
    first_lines: dict[str, int] = {}
    for values, members in groupby(records, lambda record: record.group):
        group = list(members)
        source, line = group[0].source, group[0].line
        if (first := first_lines.setdefault(repr(values), line)) != line:
            key = " and ".join(f"{field} {value!r:.60}" for field, value in zip(fields, values))
            raise InputError(
                f"{source}, line {line}: {key} comes back, after its group from line {first} has"
                " ended. Sort the records so that each group's stand together, or repeat"
                f" {option('group')} with a field that tells the two apart"
            )
        yield group


def _records(passages: Iterable[Passage], fields: Sequence[str]) -> Iterator[_GroupedRecord]:
    for part in (part for passage in passages for part in passage.parts):
        if part.has_token_ids:
            raise InputError(
                f"{option('group')} joins the text of records, so it cannot take token ids"
            )
        texts = part.padded_text.decode().split("\n")
        records = part.other_fields() if part.other_fields else []
        for line, text, others in zip(part.lines, texts, records):
            group = [_value(others, field, part.source, line) for field in fields]
            yield _GroupedRecord(part.source, group, line, text, others)


def _value(record: dict[str, Any], field: str, source: str, line: int) -> Any:
    try:
        return named_value(field, record)
    except InputError as problem:
        raise InputError(f"{source}, line {line}: {problem.args[0]}") from None


def _joined(groups: list[list[_GroupedRecord]], tokenizer: Tokenizer) -> Passage:
    text, starts, ends, joint = bytearray(), [], [], joint_for(tokenizer)
    for group in groups:
        before = ""
        for record in group:
            # A line break ends a sentence, unless a normaliser takes it out.
            after = record.text.strip("\0\r") if tokenizer.normalize else record.text
            if not (before.endswith("\r") or after.startswith("\r")):
                text += gap_between(before, after).replace(JOINT, joint).encode()
            starts.append(len(text))
            text += record.text.encode()
            ends.append(len(text))
            before = after or before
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
        members=GroupRecords([record.line for record in records], starts, ends),
    )
