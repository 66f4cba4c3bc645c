"""The API of the `kenlm` package, on our scorer. `register()` lets `import kenlm` find it."""

import os
import sys
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.compat.states import Decoding, State, base_score, find_id, full_score
from ngram_lm.errors import FileError, NgramError
from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import Binding
from ngram_lm.runtime.kernels.shortcuts import shortcut
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.characters import RowReader
from ngram_lm.scoring.kinds import language_model
from ngram_lm.scoring.sentence import Conventions, SentenceKernels
from ngram_lm.storage.arpa.writer import LOG10_UNLISTED_UNK
from ngram_lm.storage.base import Storage
from ngram_lm.storage.loading import ModelFile
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.spans import ENDING

__all__ = [
    "ARPALoadComplain",
    "Config",
    "FullScoreReturn",
    "LanguageModel",
    "LoadMethod",
    "Model",
    "State",
    "register",
]


def register() -> None:
    """Make `import kenlm` give this module. Call it before importing a library that does so."""
    sys.modules["kenlm"] = sys.modules[__name__]


class LoadMethod(IntEnum):
    LAZY = 0
    POPULATE_OR_LAZY = 1
    POPULATE_OR_READ = 2
    READ = 3
    PARALLEL_READ = 4


class ARPALoadComplain(IntEnum):
    ALL = 0
    EXPENSIVE = 1
    NONE = 2


class Config:
    """The two methods that read copy a model of any size into memory. Loading prints nothing."""

    def __init__(self) -> None:
        self.load_method = LoadMethod.POPULATE_OR_READ
        self.show_progress = True
        self.arpa_complain = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


class Model:
    """Opens any model's file. Text is split at ASCII white space and not normalised."""

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        self.path = os.fsencode(os.path.abspath(path))
        copy = config is not None and config.load_method >= LoadMethod.READ
        try:
            file = ModelFile(Path(os.fsdecode(path)), copy=copy, as_kenlm=True)
            storage = file.open(Workspace.local())
            model, conventions = language_model(storage), _conventions(storage)
            decoding = Decoding.of(model, conventions)
        except NgramError as error:
            raise FileError(f"Cannot read model '{os.fsdecode(path)}' ({error})") from error
        self.order = storage.order
        self._sentences = SentenceKernels(model, conventions, RowReader.of(_as_row, True))
        self._base_score = Binding(base_score, decoding)
        self._full_score = Binding(full_score, decoding)
        self._find = Binding(find_id, decoding)
        self._beginning = State()
        if storage.description.has_bos:
            self._base_score.call(self._beginning, "<s>", self._beginning)

    @shortcut(lambda model: model._sentences.total)
    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        return self._sentences.total.call(sentence, bos, eos)

    def perplexity(self, sentence: str | bytes) -> float:
        return 10.0 ** (-self.score(sentence) / (len(_as_bytes(sentence).split()) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        return iter(self._sentences.terms.call(sentence, bos, eos))

    def BeginSentenceWrite(self, state: State) -> None:
        state._nodes = self._beginning._key()

    def NullContextWrite(self, state: State) -> None:
        state._nodes = b""

    @shortcut(lambda model: model._base_score)
    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        return self._base_score.call(in_state, word, out_state)

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        matched = np.empty(1, np.int64)
        log10_prob = self._full_score.call(in_state, word, out_state, matched)
        return FullScoreReturn(log10_prob, matched.item(), word not in self)

    def __contains__(self, word: str | bytes) -> bool:
        return self._find.call(word) != UNK

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.path,)


LanguageModel = Model


def _conventions(storage: Storage) -> Conventions:
    """A probability of 0 in our own files, or that of a missing marker, is -99 as in ARPA."""
    description = storage.description
    has_kenlms_values = storage.layout == "kenlm" or storage.origin.arpa_bytes is not None
    if has_kenlms_values and description.has_bos and description.has_eos:
        return Conventions(True, True)
    unk_penalty = 0 if description.lists_unk else LOG10_UNLISTED_UNK - LOG10_ZERO
    return Conventions(description.has_eos, True, LOG10_ZERO, float(unk_penalty))


def _as_row(sentence: str | bytes) -> bytes:
    return _as_bytes(sentence) + ENDING


def _as_bytes(sentence: str | bytes) -> bytes:
    return sentence if isinstance(sentence, bytes) else sentence.encode()
