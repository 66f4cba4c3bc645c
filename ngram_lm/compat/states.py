"""KenLM's `State`, and the kernels that score one word after it."""

from functools import total_ordering
from typing import Any, NamedTuple, NoReturn

import numpy as np
import xxhash

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import I64, Out, PyObject, brief_kernel, routine
from ngram_lm.runtime.kernels.instructions import (
    borrow,
    give_back,
    on_stack,
    python,
)
from ngram_lm.runtime.kernels.objects import (
    NULL,
    call,
    contents,
    is_instance,
    new_float,
    only_slot,
    set_only_slot,
    utf8,
)
from ngram_lm.scoring.compiled import CompiledModel
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.phrases import find_word
from ngram_lm.scoring.sentence import Conventions
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.text.lexicon import UNK


@total_ordering
class State:
    """The context that still matters. States with equal futures are equal."""

    # The int64s of the model's mark and of the nodes; no bytes, or unset, for the empty context.
    # There is no `__init__`, since decoders make a new state for every word.
    __slots__ = ("_nodes",)
    _nodes: bytes

    def _key(self) -> bytes:
        return getattr(self, "_nodes", b"")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._key() == other._key()

    def __lt__(self, other: "State") -> bool:
        return self._key() < other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __copy__(self) -> "State":
        copy = State()
        copy._nodes = self._key()
        return copy


class Decoding(NamedTuple):
    mark: int  # Tells this model's states from those of any other.
    model: CompiledModel
    stepper: Stepper
    unk_penalty: float
    state_type: PyObject
    bytes_type: PyObject
    str_type: PyObject
    refuse: PyObject
    refuse_word: PyObject

    @classmethod
    def of(cls, model: LanguageModel, conventions: Conventions) -> "Decoding":
        mark = xxhash.xxh3_64_intdigest(model.storage.checksum.encode()) >> 1
        scoring = model.compiled, model.stepper._replace(floor=conventions.floor)
        objects = State, bytes, str, _refuse, _refuse_word
        return cls(mark, *scoring, conventions.unk_penalty, *objects)


def _refuse(state: object) -> NoReturn:
    if isinstance(state, State):
        raise InputError("this State comes from another model; begin with this model's own")
    raise TypeError(f"expected a State, not {type(state).__name__}")


def _refuse_word(word: object) -> NoReturn:
    raise TypeError(f"a word must be a str or bytes, not {type(word).__name__}")


@routine
def _word_id(decoding: Decoding, word: PyObject) -> Any:
    """-1 after an error."""
    is_bytes = is_instance(word, decoding.bytes_type)
    if not (is_bytes or is_instance(word, decoding.str_type)):
        call(decoding.refuse_word, word)
        return -1
    return find_word(decoding.model, (contents(word) if is_bytes else utf8(word)).data)


@routine
def _read_state(decoding: Decoding, state: PyObject, cells: I64) -> bool:
    """Returns whether it is a state of this model."""
    if not is_instance(state, decoding.state_type):
        return False
    cells[:], stored = 0, only_slot(state)
    if not stored:
        return True
    if not is_instance(stored, decoding.bytes_type):
        return False
    nodes = contents(stored).data
    count = min(len(nodes) // 8, len(cells))
    for i, node in enumerate(nodes[: 8 * count].view(np.int64)):
        cells[i] = node
    return count == 0 or cells[0] == decoding.mark


@routine
def _write_state(decoding: Decoding, cells: I64, state: PyObject) -> bool:
    count, cells[0] = len(cells), decoding.mark
    while count > 1 and not cells[count - 1]:
        count -= 1
    stored = python("PyBytes_FromStringAndSize", cells.ctypes.data, 8 * count if count > 1 else 0)
    set_only_slot(state, stored)
    return stored != NULL


@routine
def _score(decoding: Decoding, state: PyObject, word: PyObject, after: PyObject, order: I64) -> Any:
    if not is_instance(after, decoding.state_type):
        return call(decoding.refuse, after)
    size = decoding.stepper.width + 1
    memory, result, word_id = borrow(4 * size), NULL, -1
    cells, next_cells = memory[: 2 * size].view(np.int64), memory[2 * size :].view(np.int64)
    if not _read_state(decoding, state, cells):
        call(decoding.refuse, state)
    else:
        word_id = _word_id(decoding, word)
    if word_id >= 0:
        log10_prob, order[0] = decoding.stepper.step(cells[1:], word_id, next_cells[1:])
        if _write_state(decoding, next_cells, after):
            result = new_float(log10_prob + (decoding.unk_penalty if word_id == UNK else 0.0))
    give_back(memory)
    return result


@brief_kernel
def base_score(decoding: Decoding, /, state: PyObject, word: PyObject, after: PyObject) -> PyObject:
    return _score(decoding, state, word, after, on_stack(1))


@brief_kernel
def full_score(
    decoding: Decoding,
    /,
    state: PyObject,
    word: PyObject,
    after: PyObject,
    order: Out[I64],
) -> PyObject:
    """The same, with the order of the n-gram that matched."""
    return _score(decoding, state, word, after, order)


@brief_kernel
def find_id(decoding: Decoding, /, word: PyObject) -> PyObject:
    word_id = _word_id(decoding, word)
    return python("PyLong_FromLongLong", word_id) if word_id >= 0 else NULL
