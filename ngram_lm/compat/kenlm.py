"""The API of the `kenlm` package, on our scorer. `register()` lets `import kenlm` find it."""

import math
import os
import sys
from collections.abc import Iterator
from enum import IntEnum
from functools import total_ordering
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.arrays.limits import MAX_ORDER
from ngram_lm.errors import FileError, InputError, NgramError
from ngram_lm.kernels import I64, Out, bound, brief_kernel
from ngram_lm.querying.sentence import Conventions, SentenceScorer
from ngram_lm.querying.stepping import step
from ngram_lm.storage.arpa.writer import LOG10_ZERO
from ngram_lm.storage.loading import ModelFile
from ngram_lm.storage.lookups import Lookups
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, UNK
from ngram_lm.text.spans import ENDING

_FLOOR = float(LOG10_ZERO)  # KenLM takes an ARPA file's -99 at its word.
_UNLISTED_UNK = -100.0
_MODEL, _MATCHED, _NODES = range(3)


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


@total_ordering
class State:
    """The context that still matters. States with equal futures are equal."""

    __slots__ = ("_cells",)

    def __init__(self) -> None:
        self._cells = np.zeros(_NODES + MAX_ORDER, np.int64)

    def _key(self) -> bytes:
        return self._cells[_NODES:].tobytes().rstrip(b"\0")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._key() == other._key()

    def __lt__(self, other: "State") -> bool:
        return self._key() < other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __copy__(self) -> "State":
        copy = State()
        copy._cells[:] = self._cells
        return copy


@brief_kernel
def _base_score(lookups: Lookups, model: int, state: I64, word: int, after: Out[I64]) -> float:
    """NaN for another model's state."""
    if state[_MODEL] not in (0, model):
        return math.nan
    if after[_MODEL] != model:
        after[:] = 0
    result = step(lookups, _FLOOR, state[_NODES:], word, after[_NODES:])
    after[_MODEL], after[_MATCHED] = model, result.order
    return result.log10_prob


class Model:
    """Opens any model's file. Text is split at ASCII white space and not normalised."""

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        self.path = os.fsencode(os.path.abspath(path))
        copy = config is not None and config.load_method >= LoadMethod.READ
        try:
            storage = ModelFile(Path(os.fsdecode(path)), copy=copy).open(Workspace.local())
            lookups, description = storage.lookups, storage.description
        except NgramError as error:
            raise FileError(f"Cannot read model '{os.fsdecode(path)}' ({error})") from error
        self.order = storage.order
        self._ids: dict[Any, int] = storage.vocabulary.id_of
        self._unk_penalty = 0.0 if description.lists_unk else _UNLISTED_UNK - _FLOOR
        self._advance = bound(_base_score, lookups, hash(storage.checksum) | 1)
        self._beginning = State()._cells
        self._advance(self._beginning, BOS, self._beginning)
        conventions = Conventions(description.has_eos, True, _FLOOR, self._unk_penalty)
        self._rows = SentenceScorer(storage, conventions)

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        return self._rows.total(_as_bytes(sentence) + ENDING, bos, eos)

    def perplexity(self, sentence: str | bytes) -> float:
        return 10.0 ** (-self.score(sentence) / (len(_as_bytes(sentence).split()) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        scores = self._rows.token_scores(_as_bytes(sentence) + ENDING, bos, eos)
        return ((score.log10_prob, score.order, score.oov) for score in scores)

    def BeginSentenceWrite(self, state: State) -> None:
        state._cells[...] = self._beginning

    def NullContextWrite(self, state: State) -> None:
        state._cells[:] = 0

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        word_id = self._ids.get(word) or self._id(word)
        log10_prob = self._advance(in_state._cells, word_id, out_state._cells)
        if log10_prob != log10_prob:
            raise InputError("this State comes from another model")
        return log10_prob if word_id else log10_prob + self._unk_penalty

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        log10_prob = self.BaseScore(in_state, word, out_state)
        return FullScoreReturn(log10_prob, out_state._cells.item(_MATCHED), word not in self)

    def __contains__(self, word: str | bytes) -> bool:
        return self._id(word) != UNK

    def _id(self, word: str | bytes) -> int:
        spelled = word.decode(errors="surrogateescape") if isinstance(word, bytes) else word
        return self._ids.get(spelled, UNK)

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.path,)


LanguageModel = Model


def _as_bytes(sentence: str | bytes) -> bytes:
    return sentence if isinstance(sentence, bytes) else sentence.encode()
