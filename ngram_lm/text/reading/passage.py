"""The unit in which text travels from the reader to the threads."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.runtime.kernels import I64
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.text.reading.joining import JOINT, finds_words_by_spaces, joint_for
from ngram_lm.text.spans import Spans, count_lines, line_bounds
from ngram_lm.text.token_ids import TokenIds
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.tokenizing.unicode import OTHER_SPACES

if TYPE_CHECKING:
    from pyarrow import RecordBatch


_Item = TypeVar("_Item")
Content = bytes | TokenIds

PASSAGE_BYTES = 1 << 20
PADDED_BREAK = "\0\r"  # Stands for a CRLF in a record, so that every character keeps its offset.
_ROW_BYTES = 32  # About what a row costs, besides its text.
_SPACES = rf"\0\t\v\f {OTHER_SPACES}"
_ID_AND_REST = rf"(?m)^[{_SPACES}]*([^\n{_SPACES}]*)[{_SPACES}]*(.*\n)"
_WORD_LIST = (
    "this is a flat list of words, but each item would be taken for a sentence. Give a list of"
    " sentences, as in `train([['the', 'ferry', 'leaves']])` or `train(['the ferry leaves'])`. For"
    f" names, or for text without spaces, use {option(tokenizer='chars')}. If each word is a"
    f" sentence, give {option(input_format='text')}"
)


def by_size(
    items: Iterable[_Item], length: Callable[[_Item], int], size: int
) -> Iterator[list[_Item]]:
    """Consecutive items in lists whose lengths add up to about `size`."""
    batch, used = [], 0
    for item in items:
        batch.append(item)
        if (used := used + length(item) + _ROW_BYTES) >= size:
            yield batch
            batch, used = [], 0
    if batch:
        yield batch


def as_rows(strings: list[str], flatten: Callable[[str], str]) -> bytes:
    """A row for each string. If any has a line break, `flatten` must take out its LFs."""
    text = encode_lines(strings)
    has_breaks = b"\r" in text or count_lines(text) != len(strings)
    return encode_lines(map(flatten, strings)) if has_breaks else text


def encode_lines(lines: Iterable[str]) -> bytes:
    """One by one, since a single wide character would slow the encoding of a joined text."""
    try:
        text = b"\n".join([*map(str.encode, lines), b""])
    except UnicodeEncodeError as error:
        raise InputError(
            f"a sentence holds {error.object[error.start]!r}, which is not a character; it was"
            " probably decoded with the wrong encoding"
        ) from None
    require_within(MAX_LINE_BYTES, len(text), "a sentence's length in bytes", "split it")
    return text


class GroupRecords(NamedTuple):
    """The records of a passage whose rows are groups. Its `other_fields` go by record too."""

    lines: list[int]
    starts: list[int]  # In the bytes of the padded text.
    ends: list[int]


@dataclass(frozen=True)
class Passage:
    """Consecutive rows of the input. A row is a line, a record or a Python sentence."""

    content: Content | Callable[[], Content]  # Or what parses it, if it is needed.
    original: "bytes | list[Any] | TokenIds | RecordBatch"  # The rows as they were given.
    source: str = "the sentences"
    lines: Sequence[int] = ()  # Where each row starts in its file.
    is_tokenized: bool = False
    header: bytes = b""  # A table's first row.
    # A document is a record, a line with an id, or else a file or an iterable of sentences.
    document_starts: Sequence[int] = ()  # The rows at which one begins.
    ids: list[str] | None = None  # Each row's first word, under `--ids`. The text is without it.
    # Parses each record's fields other than its text, or `with_text`, as values that JSON can hold.
    other_fields: Callable[..., list[dict[str, Any]]] | None = None
    joined: Sequence["Passage"] = ()  # Small files share a passage; these are their own.
    members: GroupRecords | None = None  # Under `--group`, the records that the rows are made of.
    input_format: str = "text"  # Of rows without fields.
    is_unwrapped: bool = False  # If so, each NUL in its content is a `JOINT`.
    is_word_list: bool = False  # Whether these are Python sentences of one word each.

    @property
    def parts(self) -> Sequence["Passage"]:
        """The same rows, as a passage for each `source`."""
        return self.joined or (self,)

    @cached_property
    def parsed(self) -> Content:
        return self.content() if callable(self.content) else self.content

    @property
    def has_token_ids(self) -> bool:
        return isinstance(self.parsed, TokenIds)

    @cached_property
    def padded_text(self) -> bytes:
        """The text with its `PADDED_BREAK`s, in which offsets are those of the input."""
        return self.parsed if isinstance(self.parsed, bytes) else self.parsed.as_numbers()

    @cached_property
    def text(self) -> bytes:
        """UTF-8, with LF after each row and CR between a row's sentences."""
        text = self.padded_text
        if self.is_unwrapped:
            return text.replace(JOINT.encode(), b"")
        return (
            text.replace(PADDED_BREAK.encode(), b"\r") if self.other_fields and 0 in text else text
        )

    @property
    def rows(self) -> list[Any]:
        """Each row as it was given. Those from text files are bytes, with their line ends."""
        if isinstance(self.original, bytes):
            return self.original.splitlines(True)
        if isinstance(self.original, TokenIds):
            return self.original.rows()
        return self.original if isinstance(self.original, list) else self.original.to_pylist()

    def written(self, tokenizer: Tokenizer) -> bytes:
        """The same as `text`, except that a subword tokenizer's ids are decoded."""
        if tokenizer.file and isinstance(self.parsed, TokenIds):
            return tokenizer.decode(self.parsed)
        return self.text

    def row_bytes(self, tokenizer: Tokenizer) -> I64:
        """The size of each row as it is `written`, with its LF."""
        return np.diff(line_bounds(self.written(tokenizer)))

    def tokenized(self, tokenizer: Tokenizer) -> bytes:
        if isinstance(self.parsed, TokenIds):
            return tokenizer.spell(self.parsed)
        return (tokenizer.fold if self.is_tokenized else tokenizer)(self.text_for(tokenizer))

    def text_for(self, tokenizer: Tokenizer) -> bytes:
        """A normaliser sees the line breaks in Python sentences, which `text` has as spaces."""
        if self.is_word_list and finds_words_by_spaces(tokenizer):
            raise InputError(_WORD_LIST)
        if self.is_unwrapped:
            return self.padded_text.replace(JOINT.encode(), joint_for(tokenizer).encode())
        rows = self.original if isinstance(self.original, list) and self.ids is None else []
        if tokenizer.normalize and rows and isinstance(rows[0], str) and not self.other_fields:
            return as_rows(rows, tokenizer.flatten)
        return self.text

    def spans(self, tokenizer: Tokenizer) -> Spans:
        return Spans.of(self.tokenized(tokenizer))


def with_ids(passage: Passage) -> Passage:
    """Moves the first word of each row from the text to `ids`."""
    if passage.has_token_ids:
        raise InputError(
            f"{option(ids=True)} is for lines that start with a name; token ids need no option"
        )
    rows = re.findall(_ID_AND_REST, passage.text.decode())
    text, ids = b"".join([rest.encode() for _, rest in rows]), [first for first, _ in rows]
    return replace(passage, content=text, ids=ids, document_starts=range(len(ids)))


def joined(parts: list[Passage]) -> Passage:
    """One passage for several small files that are read alike."""
    if len(parts) == 1:
        return parts[0]
    first, rows = parts[0], [part.rows for part in parts]
    offsets = accumulate(map(len, rows), initial=0)
    starts = [at + row for part, at in zip(parts, offsets) for row in part.document_starts]
    return Passage(
        partial(_joined_text, parts),
        list(chain.from_iterable(rows)),
        f"one of the files from {first.source} to {parts[-1].source}",
        [line for part in parts for line in part.lines],
        header=first.header,
        input_format=first.input_format,
        document_starts=starts,
        ids=None if first.ids is None else [each for part in parts for each in part.ids or ()],
        other_fields=first.other_fields and partial(_joined_fields, parts),
        joined=parts,
    )


def _joined_text(parts: list[Passage]) -> Content:
    if not any(part.has_token_ids for part in parts):
        return b"".join([part.padded_text for part in parts])
    return TokenIds.joined(list(map(_token_ids, parts)))


def _token_ids(part: Passage) -> TokenIds:
    """Records that are all null do not show what their field would hold."""
    if isinstance(part.parsed, TokenIds):
        return part.parsed
    if part.text.strip(b"\n"):
        raise InputError(f"{part.source} holds text, but the files beside it hold token ids")
    return TokenIds.of_rows([()] * len(part.text))


def _joined_fields(parts: list[Passage], with_text: bool = False) -> list[dict[str, Any]]:
    return [x for part in parts if part.other_fields for x in part.other_fields(with_text)]
