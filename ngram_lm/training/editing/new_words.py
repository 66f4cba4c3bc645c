"""Reads the words that are to be added to a model, each with its weight."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from ngram_lm.errors import InputError
from ngram_lm.text.reading.files import name_of
from ngram_lm.text.reading.inputs import read_lines
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import encode_lines
from ngram_lm.text.reading.reader import paths_in
from ngram_lm.text.reading.word_lists import NUMBER
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_HEAVIEST = 1e100
_WEIGHTED = re.compile(rf"(.*\S)\s+({NUMBER}|\.\d+)")


class _NewWord(NamedTuple):
    text: str
    weight: float | None
    place: str  # For a message.


@dataclass(frozen=True)
class NewWords:
    name: str
    listed: list[_NewWord]

    @classmethod
    def read(cls, words: Any, encoding: str = "utf-8") -> "NewWords":
        """From a file whose lines may end in a weight, a mapping to weights, or a sequence."""
        if isinstance(words, Mapping) or (paths := paths_in(words)) is None:
            if not isinstance(words, Iterable):
                raise InputError(f"the new words are a file, a list or a dict, not {words!r:.40}")
            pairs = words.items() if isinstance(words, Mapping) else ((x, None) for x in words)
            return cls("the list", [_checked(word, weight, "the list") for word, weight in pairs])
        listed = []
        for path in paths:
            for block in read_lines(path, TextOptions(encoding=encoding)):
                for number, line in zip(block.numbers, map(bytes.strip, block.text.split(b"\n"))):
                    found = _WEIGHTED.fullmatch(text := line.decode())
                    word, weight = (found[1], float(found[2])) if found else (text, None)
                    listed += (
                        [_checked(word, weight, f"{name_of(path)}, line {number}")] if line else []
                    )
        return cls(name_of(paths[0]) if len(paths) == 1 else "the files", listed)

    def __post_init__(self) -> None:
        if not self.listed:
            raise InputError(f"there are no words in {self.name}")

    def as_tokens(self, tokenizer: Tokenizer) -> dict[str, float]:
        """The weights of a repeated word add up. One without a weight has 1, however often."""
        if tokenizer.file:
            raise InputError(
                "a subword model spells any word with the pieces that it has; to make some words"
                " likelier, mix it with a model of text that has them"
            )
        texts = [word.text.replace("\n", " ").replace("\r", " ") for word in self.listed]
        weights: dict[str, float] = {}
        for word, row in zip(self.listed, tokenizer.split(encode_lines(texts)).split(b"\n")):
            if len(tokens := row.replace(b"\0", b" ").split()) != 1:
                raise InputError(
                    f"{word.place}: {word.text[:60]!r} is {len(tokens)} tokens to this model; give"
                    " one word, perhaps with a weight, and join a phrase as your lexicon does"
                )
            token = tokens[0].decode().replace("<UNK>", "<unk>")
            before = weights.get(token, 0)
            weights[token] = (before or 1) if word.weight is None else before + word.weight
        return weights


def _checked(word: Any, weight: Any, place: str) -> _NewWord:
    if not isinstance(word, str):
        raise InputError(f"{place}: a word is a str, not {word!r:.40}; give weights in a dict")
    if weight is not None and not (isinstance(weight, Real) and 0 < float(weight) < _HEAVIEST):
        raise InputError(
            f"{place}: the weight of {word[:40]!r} cannot be {weight!r:.40}; give one above 0"
        )
    return _NewWord(word, None if weight is None else float(weight), place)
