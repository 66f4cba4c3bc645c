"""The unit in which text travels from the reader to the threads."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ngram_lm.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.errors import InputError
from ngram_lm.text.spans import Spans, count_lines
from ngram_lm.tokenizing.tokenizer import Tokenizer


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


@dataclass(frozen=True)
class Passage:
    """Consecutive rows of the input. A row is a line, a record or a Python sentence."""

    content: bytes | Callable[[], bytes]  # The text, or what parses it if it is needed.
    original: bytes | list[Any]  # The rows as they were given: a block of lines, or a list.
    source: str = "the sentences"
    lines: Sequence[int] = ()  # Where each row starts in its file.
    is_tokenized: bool = False
    header: bytes = b""  # A table's first row.
    cells: list[dict[str, str]] | None = None  # A table's rows, parsed.
    # A document is a record, a line with an id, or else a file or an iterable of sentences.
    document_starts: Sequence[int] = ()  # The rows at which one begins.
    ids: list[str] | None = None  # Each row's first word, under `--ids`. The text is without it.
    # Parses each record's fields other than its text, as values that JSON can hold.
    other_fields: Callable[[], list[dict[str, Any]]] | None = None
    joined: Sequence["Passage"] = ()  # Small files share a passage; these are their own.

    @property
    def parts(self) -> Sequence["Passage"]:
        """The same rows, as a passage for each `source`."""
        return self.joined or (self,)

    @property
    def text(self) -> bytes:
        """UTF-8, with LF after each row and CR between a row's sentences."""
        return self.content if isinstance(self.content, bytes) else self.content()

    @property
    def rows(self) -> list[Any]:
        """Each row as it was given. Those from files are bytes, with their line ends."""
        return self.original.splitlines(True) if isinstance(self.original, bytes) else self.original

    def tokenized(self, tokenizer: Tokenizer) -> bytes:
        return self.text if self.is_tokenized else tokenizer(self.text)

    def spans(self, tokenizer: Tokenizer) -> Spans:
        return Spans.of(self.tokenized(tokenizer))
