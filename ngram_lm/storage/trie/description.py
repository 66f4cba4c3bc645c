"""What a model says about itself, whatever storage holds its n-grams."""

from dataclasses import dataclass, field, fields
from typing import Any

from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_ALWAYS_STORED = "smoothing", "tokenizer", "lists_unk", "lists_suffixes"


@dataclass(frozen=True)
class Description:
    smoothing: str | None  # None if the model's file does not say.
    tokenizer: Tokenizer
    lists_unk: bool = True  # False if `<unk>` is only there as a place for probability 0.
    lists_suffixes: bool = True  # False unless every suffix is known to be listed too.
    has_bos: bool = True  # False if `<s>` only keeps its place in the vocabulary.
    has_eos: bool = True  # The same for `</s>`, which is then never scored.
    unk_spelling: str = "<unk>"  # In an ARPA file.
    parameters: dict[str, Any] = field(default_factory=dict)  # As fitted, in JSON's types.

    def listed_words(self, vocabulary_size: int) -> int:
        """The special words keep their places in every vocabulary, listed or not."""
        return vocabulary_size - 3 + self.lists_unk + self.has_bos + self.has_eos

    def as_dict(self) -> dict[str, Any]:
        """For a file's header, without the fields that have their usual values."""
        usual = vars(Description(None, self.tokenizer))
        stored = {k: v for k, v in vars(self).items() if k in _ALWAYS_STORED or v != usual[k]}
        return stored | {"tokenizer": self.tokenizer.as_dict()}

    @classmethod
    def from_dict(cls, header: dict[str, Any]) -> "Description":
        stored = {each.name: header[each.name] for each in fields(cls) if each.name in header}
        stored["tokenizer"] = Tokenizer.from_dict(header["tokenizer"])
        description = cls(**stored)
        usual = vars(Description(description.smoothing and "", description.tokenizer))
        if any(type(value) is not type(usual[name]) for name, value in vars(description).items()):
            raise TypeError("a field of the header has the wrong type")
        return description
