"""The options that say how text is read."""

import codecs
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypedDict

from ngram_lm.errors import OptionError

if TYPE_CHECKING:
    from ngram_lm.tokenizing.tokenizer import Tokenizer

TOKENIZERS = ("whitespace", "exact", "words", "chars")


class TextKeywords(TypedDict, total=False):
    tokenizer: str | None
    lowercase: bool | None
    split_sentences: bool | None
    unwrap: bool
    field: str | None
    encoding: str
    keep_empty_lines: bool
    ids: bool | None
    skip_bad_records: bool


@dataclass(frozen=True)
class TextOptions:
    """The options as the user gave them. `None` leaves one to the model, or to its default."""

    tokenizer: str | None = None
    lowercase: bool | None = None
    split_sentences: bool | None = None
    unwrap: bool = False
    field: str | None = None
    encoding: str = "utf-8"
    keep_empty_lines: bool = False
    ids: bool | None = None  # Left to itself, the reader refuses lines that plainly have ids.
    skip_bad_records: bool = False

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError, TypeError):
            raise OptionError(f"--encoding names no text encoding: {self.encoding!r}") from None
        if not isinstance(self.field, str | None):
            raise OptionError(f"--field takes the name of one field, not {self.field!r:.40}")
        if self.ids and (self.field is not None or self.unwrap):
            raise OptionError("--ids is for plain lines, so it cannot go with --field or --unwrap")
        if self.skip_bad_records and self.field is None:
            raise OptionError("--skip-bad-records is for records, so it needs --field NAME")

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def applied_to(self, stored: "Tokenizer") -> "Tokenizer":
        given = {"lowercase": self.lowercase, "split_sentences": self.split_sentences}
        switches = {name: bool(value) for name, value in given.items() if value is not None}
        return replace(stored, name=self.tokenizer or stored.name, **switches)
