"""Packs an ensemble, and opens it again.

The sections are its models, each the bytes of a whole `.nglm` file, and then its arrays.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import NgramStorage, Storage
from ngram_lm.storage.ensemble.parts import EnsembleTables, Gate, Parts, not_a_backoff_model
from ngram_lm.storage.nglm import CELL, Container, Packed, Section, as_section, in_memory
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary

LAYOUT = "ensemble"

_LARGEST_WEIGHT = 1e6
_MOST_CLASS_MODELS = 64


def pack(
    ensemble: EnsembleTables, pack_model: Callable[[Tables], Packed], workspace: Workspace
) -> Packed:
    """Only the outer header has the text options, since a tokenizer's file may be large."""
    parts = ensemble.parts
    models = [
        in_memory(pack_model(tables.described(tokenizer=Tokenizer())), workspace)
        for tables in (replace(parts.word_model, are_split=parts.interpolates), *parts.class_models)
    ]
    arrays = parts.classes, parts.frequencies, *ensemble.gate
    header = {
        "layout": LAYOUT,
        **ensemble.description.as_dict(),
        "cache": parts.has_cache,
        "interpolates": parts.interpolates,
        "model_bytes": [model.nbytes for model in models],
        "shapes": [array.shape for array in arrays],
    }
    sections = deque[Section](model.view(np.uint32) for model in models)
    sections.extend(as_section(array.ravel()) for array in arrays)
    return Packed(header, sections)


class EnsembleStorage(Storage):
    """Its order, n-grams and vocabulary are those of its word model."""

    def __init__(
        self, container: Container, open_model: Callable[[Container], NgramStorage]
    ) -> None:
        header, model_bytes = container.header, container.header["model_bytes"]
        self.data, self.checksum = container.data, header["checksum"]
        self.description = Description.from_dict(header)
        if not 1 <= len(model_bytes) <= 1 + _MOST_CLASS_MODELS:
            raise ValueError("the number of models is out of range")
        shapes = [list(map(_size, shape)) for shape in header["shapes"]]
        sections = container.sections([*model_bytes, *(CELL * math.prod(x) for x in shapes)])
        words, *class_models = (
            open_model(Container.parse(data, container.name))
            for data in sections[: len(model_bytes)]
        )
        classes, frequencies, groups, *weights = (
            data.view(np.uint32).reshape(shape)
            for data, shape in zip(sections[len(model_bytes) :], shapes)
        )
        flags = bool(header["cache"]), bool(header["interpolates"])
        self._parts = Parts(words, class_models, classes, frequencies.view(np.float32), *flags)
        self.gate = Gate(groups, *(array.view(np.float32) for array in weights))
        self.layout, self.ngrams = words.layout, words.ngrams
        self.has_classes, self.has_cache = bool(class_models), self._parts.has_cache

    @cached_property
    def parts(self) -> Parts[NgramStorage]:
        """Kernels trust the arrays, so they are checked before their first use."""
        parts = self._parts
        for model in (parts.word_model, *parts.class_models):
            model.origin = self.origin
        if not _fit_together(parts, self.gate):
            raise self.damaged("the parts of its ensemble do not fit together")
        return parts

    @property
    def ngram_storages(self) -> list[NgramStorage]:
        return [self.parts.word_model, *self.parts.class_models]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.parts.word_model.vocabulary

    def _list(self, workspace: Workspace) -> NoReturn:
        raise InputError(not_a_backoff_model(self.origin.name))

    def contents(self, workspace: Workspace) -> EnsembleTables:
        parts = self.parts.converted(lambda model: model.listed(workspace))
        return EnsembleTables(parts, self.gate, self.description)

    def info(self, class_of: str | None = None) -> dict[str, Any]:
        """Describes the parts, and lists the word's class in each, the commonest words first."""
        class_models: list[dict[str, Any]] = [
            {"classes": len(model.vocabulary), "order": model.order, "ngrams": sum(model.ngrams)}
            for model in self.parts.class_models
        ]
        info = super().info(None if class_models else class_of)
        if (word := class_of) is not None:
            if word not in self.vocabulary:
                raise InputError(f"{word[:40]!r} is not in the vocabulary, so it has no class")
            by_count = np.argsort(-self.parts.frequencies, kind="stable")
            for fields, classes in zip(class_models, self.parts.classes):
                members = by_count[classes[by_count] == classes[self.vocabulary.index(word)]]
                fields["words"] = [self.vocabulary[member] for member in members.tolist()]
        return info | {"class_models": class_models, "cache": self.has_cache}


def _size(value: Any) -> int:
    if type(value) is not int or value < 0:
        raise ValueError("the size of an array is not a whole number")
    return value


def _fit_together(parts: Parts[NgramStorage], gate: Gate) -> bool:
    words, (groups, *weights) = len(parts.word_model.vocabulary), gate
    return bool(
        parts.classes.shape == (len(parts.class_models), words)
        and parts.frequencies.shape == groups.shape == (words,)
        and [array.ndim for array in weights] == [2, 2, 2, 1]
        and gate.output_weights.shape == (len(gate.embeddings), len(gate.output_biases))
        and gate.input_weights.shape[1] == len(gate.embeddings) > 0
        and ((parts.frequencies >= 0) & (parts.frequencies < 2**32)).all()
        and groups.max() < gate.embeddings.shape[1]
        and all((np.abs(array) < _LARGEST_WEIGHT).all() for array in weights)
        and all(
            classes.max() < len(model.vocabulary)
            for classes, model in zip(parts.classes, parts.class_models)
        )
    )
