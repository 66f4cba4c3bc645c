"""The unit in which text travels from the reader to the threads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Passage:
    """Consecutive rows of one input. A row is a line, a record or a Python sentence."""

    text: bytes  # UTF-8, with LF after each row and CR between a row's sentences.
    original: bytes | list[Any]  # The rows as they were given: a block of lines, or a list.
    source: str = "the sentences"
    lines: Sequence[int] = ()  # Where each row starts in its file.
    is_tokenized: bool = False
    header: bytes = b""  # A table's first row.
    cells: list[dict[str, str]] | None = None  # A table's rows, parsed.

    @property
    def rows(self) -> list[Any]:
        """Each row as it was given. Those from files are bytes, with their line ends."""
        return self.original.splitlines(True) if isinstance(self.original, bytes) else self.original

    def tokenized(self, tokenizer: Tokenizer) -> bytes:
        return self.text if self.is_tokenized else tokenizer(self.text)

    def spans(self, tokenizer: Tokenizer) -> Spans:
        return Spans.of(self.tokenized(tokenizer))
