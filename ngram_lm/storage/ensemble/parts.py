"""What an ensemble consists of, whether its models are tables or storages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from ngram_lm.errors import option
from ngram_lm.runtime.kernels import F32, U32
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.vocabulary import Vocabulary

_Model = TypeVar("_Model")
_Other = TypeVar("_Other")


class Gate(NamedTuple):
    """The network that weighs the parts. It has one hidden layer."""

    groups: U32  # For each word, its column of `embeddings`.
    embeddings: F32  # Hidden unit by group. The previous word's column is added to that layer.
    input_weights: F32  # Feature by hidden unit.
    output_weights: F32  # Hidden unit by part.
    output_biases: F32


@dataclass(frozen=True)
class Parts(Generic[_Model]):
    word_model: _Model
    class_models: list[_Model]  # Those with the fewest classes come first.
    classes: U32  # Class model by word. The markers keep their ids, and `<unk>` is in class 0.
    frequencies: F32  # Of each word in the corpus, where close repeats count for less.
    has_cache: bool
    interpolates: bool  # Whether the word model gives all words a share of the order below.

    def without_classes(self) -> "Parts[_Model]":
        return replace(self, class_models=[], classes=self.classes[:0])

    def converted(self, convert: Callable[[_Model], _Other]) -> "Parts[_Other]":
        class_models = list(map(convert, self.class_models))
        rest = self.classes, self.frequencies, self.has_cache, self.interpolates
        return Parts(convert(self.word_model), class_models, *rest)


@dataclass(frozen=True)
class EnsembleTables:
    """An ensemble that is ready to be packed. It answers for its word model."""

    parts: Parts[Tables]
    gate: Gate
    description: Description

    @property
    def vocabulary(self) -> Vocabulary:
        return self.parts.word_model.vocabulary

    @property
    def ngrams(self) -> list[int]:
        return self.parts.word_model.ngrams

    def described(self, **changes: Any) -> "EnsembleTables":
        return replace(self, description=replace(self.description, **changes))


Contents: TypeAlias = Tables | EnsembleTables  # What an `.nglm` file can hold.


def not_a_backoff_model(name: str) -> str:
    return (
        f"{name} is an ensemble, whose weights change with the history, so it is no back-off model"
        f" to write as ARPA, merge or edit; train without {option(classes=True)} and"
        f" {option(cache=True)} for those"
    )
