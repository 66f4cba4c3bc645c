"""The API of the `kenlm` package, on our scorer. `register()` lets `import kenlm` find it."""

import os
import sys
from collections.abc import Iterator
from enum import IntEnum
from functools import total_ordering
from pathlib import Path
from typing import Any, NamedTuple

from ngram_lm.errors import FileError, NgramError
from ngram_lm.kernels import bound
from ngram_lm.querying.sentence import RowScorer, Rules
from ngram_lm.querying.states import CONTEXTS, LENGTH, MATCHED, advance, new_state
from ngram_lm.storage.arpa.writer import LOG10_ZERO
from ngram_lm.storage.loading import ModelFile
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, UNK
from ngram_lm.text.spans import ENDING

_FLOOR = float(LOG10_ZERO)  # KenLM takes an ARPA file's -99 at its word.
_UNLISTED_UNK = -100.0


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
    """Accepted for compatibility. Models are always mapped, and load without printing."""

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
        self._cells = new_state()

    def _key(self) -> bytes:
        return self._cells[LENGTH : CONTEXTS + self._cells.item(LENGTH)].tobytes()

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


class Model:
    """Opens ARPA and `.nglm` files. Text is split at ASCII white space and not normalised."""

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        self.path = os.fsencode(os.path.abspath(path))
        try:
            image = ModelFile(Path(os.fsdecode(path))).image(Workspace.local())
        except NgramError as error:
            raise FileError(f"Cannot read model '{os.fsdecode(path)}' ({error})") from error
        words = image.tables.vocabulary
        self.order = image.tables.order
        self._ids: dict[Any, int] = words.id_of
        self._unk_penalty = 0.0 if image.tables.lists_unk else _UNLISTED_UNK - _FLOOR
        self._advance = bound(advance, image.cells, image.layout, _FLOOR)
        self._beginning = new_state()
        self._advance(self._beginning, BOS, self._beginning)
        self._beginning[LENGTH] = min(self.order - 1, 1)
        self._rows = RowScorer(image, Rules(True, True, _FLOOR, self._unk_penalty))

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        return self._rows.total(_as_bytes(sentence) + ENDING, bos, eos)

    def perplexity(self, sentence: str | bytes) -> float:
        return 10.0 ** (-self.score(sentence) / (len(_as_bytes(sentence).split()) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        _, log10_probs, _, orders, oov = self._rows.columns(_as_bytes(sentence) + ENDING, bos, eos)
        return zip(log10_probs, orders, oov)

    def BeginSentenceWrite(self, state: State) -> None:
        state._cells[...] = self._beginning

    def NullContextWrite(self, state: State) -> None:
        state._cells[LENGTH] = 0

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        word_id = self._ids.get(word) or self._id(word)
        log10_prob = self._advance(in_state._cells, word_id, out_state._cells)
        return log10_prob if word_id else log10_prob + self._unk_penalty

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        log10_prob = self.BaseScore(in_state, word, out_state)
        return FullScoreReturn(log10_prob, out_state._cells.item(MATCHED), word not in self)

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
