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

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise OptionError(f"--encoding: {self.encoding!r} is not a text encoding") from None

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def applied_to(self, stored: "Tokenizer") -> "Tokenizer":
        given = {"lowercase": self.lowercase, "split_sentences": self.split_sentences}
        switches = {name: bool(value) for name, value in given.items() if value is not None}
        return replace(stored, name=self.tokenizer or stored.name, **switches)
