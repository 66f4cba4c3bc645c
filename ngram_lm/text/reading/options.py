"""The options that say how text is read."""

import codecs
import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypedDict

from ngram_lm.errors import OptionError, option
from ngram_lm.runtime.tasks.caching import cached_property

if TYPE_CHECKING:
    from ngram_lm.text.tokenizing.tokenizer import Tokenizer

RECORD_FORMATS = {"jsonl": "JSON Lines", "csv": "CSV", "tsv": "TSV", "parquet": "Parquet"}
ID_FORMATS = dict.fromkeys(["npy", "uint16", "uint32"], "an array of token ids")
INPUT_FORMATS = {
    "text": "plain text",
    **RECORD_FORMATS,
    "conllu": "CoNLL-U",
    "vertical": "vertical text",
    **ID_FORMATS,
}
VOCAB_FORMATS = ("words", "first-column")


class TextKeywords(TypedDict, total=False):
    tokenizer: str | os.PathLike[str] | None
    normalize: str | None
    lowercase: bool | None
    split_sentences: bool | None
    eos_token: str | int | None
    unwrap: bool
    field: str | int | None
    input_format: str | None
    encoding: str
    keep_empty_lines: bool
    ids: bool | None
    skip_bad_records: bool


@dataclass(frozen=True)
class TextOptions:
    """The options as the user gave them. `None` leaves one to the model, or to its default."""

    tokenizer: str | os.PathLike[str] | None = None
    lowercase: bool | None = None
    split_sentences: bool | None = None
    unwrap: bool = False
    field: Any = None  # A name. A column's number is turned into one.
    encoding: str = "utf-8"
    keep_empty_lines: bool = False
    ids: bool | None = None  # Left to itself, the reader refuses lines that plainly have ids.
    skip_bad_records: bool = False
    normalize: str | None = None
    input_format: str | None = None
    eos_token: str | int | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError, TypeError):
            raise OptionError(
                f"{option('encoding')} names no text encoding: {self.encoding!r}"
            ) from None
        if type(self.field) is int:
            object.__setattr__(self, "field", str(self.field))
        if not isinstance(self.field, str | None):
            raise OptionError(
                f"{option('field')} takes the name of one field, not {self.field!r:.40}"
            )
        if self.ids and (self.field is not None or self.unwrap):
            raise OptionError(
                f"{option(ids=True)} is for plain lines, so it cannot go with {option('field')} or"
                f" {option(unwrap=True)}"
            )
        if self.skip_bad_records and self.field is None:
            raise OptionError(
                f"{option(skip_bad_records=True)} is for records, so it needs"
                f" {option(field='NAME')}"
            )
        if self.eos_token is not None:
            object.__setattr__(self, "eos_token", str(self.eos_token))
        if self.ids is not None:
            object.__setattr__(self, "ids", bool(self.ids))
        if self.input_format is not None:
            self.require_fit(self.input_format)

    def require_fit(self, form: str) -> None:
        """Refuses the other options if they cannot go with a format."""
        if form not in INPUT_FORMATS:
            raise OptionError(
                f"{option('input_format')} is one of {', '.join(INPUT_FORMATS)}; not {form!r}"
            )
        if form in RECORD_FORMATS and self.field is None:
            raise OptionError(
                f"{INPUT_FORMATS[form]} holds records; name their text with {option('field')}"
            )
        if form not in RECORD_FORMATS and self.field is not None:
            raise OptionError(
                f"{option('field')} is for records, which {INPUT_FORMATS[form]} does not have"
            )
        if form in ("conllu", "vertical", *ID_FORMATS) and (self.ids or self.unwrap):
            raise OptionError(
                f"{option(ids=True)} and {option(unwrap=True)} are for lines, and not for"
                f" {INPUT_FORMATS[form]}"
            )

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def applied_to(self, stored: "Tokenizer") -> "Tokenizer":
        given = {"lowercase": self.lowercase, "split_sentences": self.split_sentences}
        switches: dict[str, Any] = {k: bool(v) for k, v in given.items() if v is not None}
        if self.normalize is not None:
            switches["normalize"] = None if self.normalize == "none" else self.normalize
        if self.eos_token is not None:
            switches["eos_token"] = self.eos_token
        return stored.changed(self._named, **switches)

    @property
    def eos_id(self) -> int | None:
        """Where the reader may cut a stream of ids. Any that it leaves, the tokenizer sees to."""
        if str(self.eos_token).isdecimal():
            return int(str(self.eos_token))
        return None if self._named is None else self.applied_to(self._named).eos_id

    def with_eos_of(self, tokenizer: "Tokenizer") -> "TextOptions":
        """For reading a text that a model with this tokenizer will score."""
        return replace(self, eos_token=tokenizer.eos_id, tokenizer=None)

    def for_model(self, model: Any) -> "Tokenizer":
        """For a storage or tables. Options that put its own words out of reach are refused."""
        from ngram_lm.text.tokenizing.checks import refuse_unreachable

        tokenizer = self.applied_to(model.description.tokenizer)
        if tokenizer != model.description.tokenizer and getattr(model, "has_vocabulary", True):
            refuse_unreachable(tokenizer, model.vocabulary)
        return tokenizer

    @cached_property
    def _named(self) -> "Tokenizer | None":
        from ngram_lm.text.tokenizing.tokenizer import Tokenizer

        return None if self.tokenizer is None else Tokenizer.named(self.tokenizer)
