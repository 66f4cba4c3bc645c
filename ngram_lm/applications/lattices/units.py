"""What a model's tokens are. An ARPA file does not say, so its likeliest ones are looked at."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from ngram_lm.runtime.arrays.largest import largest
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.storage.base import Storage
from ngram_lm.text.lexicon import EOS
from ngram_lm.text.tokenizing.characters import SPACE_TOKEN
from ngram_lm.text.tokenizing.unicode import UNSPACED, table_of

SPACE_TOKENS = SPACE_TOKEN, "|", "<space>"
_SAMPLE = 1000
_known: "WeakKeyDictionary[Storage, Units]" = WeakKeyDictionary()


def is_unspaced(character: str) -> bool:
    """Whether it belongs to a script that is written without spaces. "" does not."""
    return character >= "\u0e00" and bool(table_of(UNSPACED).take(ord(character), mode="clip"))


class Units:
    @classmethod
    def of(cls, lm: LanguageModel) -> "Units":
        if lm.storage not in _known:
            _known[lm.storage] = cls(lm)
        return _known[lm.storage]

    def __init__(self, lm: LanguageModel) -> None:
        vocabulary, probs = lm.storage.vocabulary, lm.unigrams[EOS + 1 :]
        self.vocabulary, self.tokenizer = vocabulary, lm.storage.description.tokenizer
        ids = largest(probs, _SAMPLE) + EOS + 1
        bounds = zip(vocabulary.bounds[ids].tolist(), vocabulary.bounds[ids + 1].tolist())
        self.tokens = [str(vocabulary.spelling.data[a : b - 1], "utf-8") for a, b in bounds]
        self._probs = lm.unigrams[ids]

    def share(self, test: Callable[[str], object]) -> float:
        """The probability of the likeliest tokens that pass a test, out of that of them all."""
        passed = [bool(test(token)) for token in self.tokens]
        return float(self._probs[passed].sum() / (self._probs.sum() or 1))

    @cached_property
    def are_unspaced(self) -> bool:
        return self.share(lambda token: is_unspaced(token[0])) > 0.3

    @cached_property
    def are_pieces(self) -> bool:
        marked = self.share(lambda token: len(token) > 1 and token.startswith(("▁", "Ġ", "##")))
        return bool(self.tokenizer.file) or marked > 0.05

    @cached_property
    def are_single(self) -> bool:
        """Whether they are characters. They may still be words, such as `a` and `b`."""
        return self.share(lambda token: len(token) == 1 or token in SPACE_TOKENS) > 0.95

    @cached_property
    def space(self) -> str | None:
        """The token for a space, if they are characters."""
        is_possible = self.tokenizer.name == "chars" or (self.are_single and not self.are_pieces)
        return next((x for x in SPACE_TOKENS if is_possible and x in self.tokens), None)

    @cached_property
    def are_characters(self) -> bool:
        is_plain = self.are_single and bool(self.space or self.are_unspaced)
        return self.tokenizer.name == "chars" or (is_plain and not self.are_pieces)
