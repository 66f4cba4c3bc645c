"""Scores one sentence in one call: the steps of a batch, on borrowed scratch memory."""

import math
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10
from ngram_lm.runtime.kernels import (
    F64,
    U8,
    U32,
    U64,
    Address,
    Binding,
    PyObject,
    brief_kernel,
    routine,
)
from ngram_lm.runtime.kernels.instructions import borrow, give_back, on_stack, python
from ngram_lm.runtime.kernels.objects import NULL, new_float, new_tuple, release
from ngram_lm.scoring.characters import RowReader
from ngram_lm.scoring.compiled import NO_WORD, CompiledModel, Rules, Scores, TokenRun, mark
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.spelling import add_spellings, spelling_model
from ngram_lm.text.framing import frame
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK
from ngram_lm.text.spans import PADDING, make_keys, split

CELLS_TO_SCORE = 16  # Of scratch memory, for each token that the text may have.

_PADDING_BYTES = len(PADDING)
_NO_SPELLING = CompiledModel(*[Address(0, 0, None)] * 2)
_EOS_TEXT = int.from_bytes(b"</s>", "little")


class TokenScore(NamedTuple):
    token: str
    log10_prob: float
    surprisal: float  # In bits.
    order: int  # Of the n-gram that matched.
    oov: bool


class Conventions(NamedTuple):
    has_eos: bool
    verbatim: bool = False  # As in KenLM: markers are ordinary words, and line breaks are spaces.
    floor: float = -math.inf  # For a listed log10 probability or back-off weight.
    unk_penalty: float = 0.0


class Scoring(NamedTuple):
    model: CompiledModel
    spelling: CompiledModel  # Of unknown words; or `_NO_SPELLING`.
    conventions: Conventions
    has_cache: bool


class WrittenWords(NamedTuple):
    ids: U32
    starts: U32
    ends: U32
    keys: U64


class _Terms(NamedTuple):
    """The predicted tokens of a sentence, with the word that each came from."""

    tokens: U32
    origins: U32
    log10_probs: F64
    orders: U32
    words: WrittenWords


class SentenceKernels:
    """Its kernels take a sentence, `bos` and `eos`."""

    def __init__(
        self, model: LanguageModel, conventions: Conventions, reader: RowReader, spell: bool = False
    ) -> None:
        spelling = spelling_model(model.storage).compiled if spell else _NO_SPELLING
        scoring = Scoring(model.compiled, spelling, conventions, model.storage.has_cache)
        self.total, self.terms = Binding(_total, scoring, reader), Binding(_terms, scoring, reader)

    def token_scores(self, sentence: Any, bos: bool, eos: bool) -> list[TokenScore]:
        # Several times quicker than calling the class.
        return list(map(tuple.__new__, repeat(TokenScore), self.terms.call(sentence, bos, eos)))


@routine
def room_for_tokens(text: U8) -> int:
    return len(text) - _PADDING_BYTES + 2


@routine
def read_words(model: CompiledModel, text: Any, scratch: U32) -> WrittenWords:
    room = room_for_tokens(text)
    starts, ends = scratch[2 * room : 3 * room], scratch[3 * room : 4 * room]
    count = split(text, starts, ends)
    keys, ids = scratch[: 2 * count].view(np.uint64), scratch[4 * room : 4 * room + count]
    make_keys(text, starts, ends, keys)
    model.find_words(text, starts, ends, keys, ids)
    return WrittenWords(ids, starts, ends, keys)


@routine
def _frame_verbatim(ids: U32, bos: bool, eos: bool, tokens: U32, origins: U32) -> int:
    tokens[0], size = BOS, int(bos)
    for i in range(len(ids)):
        tokens[size], origins[size] = ids[i], i
        size += ids[i] < SENTENCE_END
    tokens[size], origins[size] = EOS, len(ids) - 1
    return size + eos


@routine
def _score(scoring: Scoring, text: Any, bos: bool, eos: bool, scratch: U32) -> _Terms:
    conventions, room = scoring.conventions, room_for_tokens(text)
    verbatim, eos = conventions.verbatim, eos & conventions.has_eos
    log10_probs, orders = scratch[: 4 * room].view(np.float64), scratch[4 * room : 6 * room]
    tokens, origins = scratch[6 * room : 8 * room], scratch[8 * room : 10 * room]
    words = read_words(scoring.model, text, scratch[10 * room :])
    if verbatim:
        size = _frame_verbatim(words.ids, bos, eos, tokens, origins)
        rules = Rules(NO_WORD, NO_WORD, conventions.floor)
    else:
        size, _ = frame(words.ids, True, tokens, origins, orders)
        rules = Rules(EOS, NO_WORD if bos else BOS, conventions.floor)
    marks = scratch[len(scratch) - room :].view(np.uint8)[: size * scoring.has_cache]
    mark(tokens, origins, words.keys, marks)
    run = TokenRun(tokens[:size], marks, 0, rules)
    scoring.model.score(run, Scores(log10_probs, orders, log10_probs[:0]))
    if scoring.spelling.scorer.code:
        starts, ends = words.starts, words.ends
        add_spellings(scoring.spelling, text, starts, ends, run.tokens, origins, log10_probs)
    count = 0
    for i in range(int(verbatim and bos), size):
        word = tokens[i]
        if verbatim or (word != BOS and (eos or word != EOS)):
            log10_probs[count] = log10_probs[i] + (conventions.unk_penalty if word == UNK else 0.0)
            tokens[count], orders[count], origins[count] = word, orders[i], origins[i]
            count += 1
    return _Terms(tokens[:count], origins, log10_probs[:count], orders, words)


@brief_kernel
def _total(
    scoring: Scoring,
    reader: RowReader,
    /,
    sentence: PyObject,
    bos: bool,
    eos: bool,
) -> PyObject:
    memory, result = borrow(reader.room_for(sentence)), NULL
    text, owner = reader.read(sentence, memory)
    if len(text):
        scratch, total = borrow(CELLS_TO_SCORE * room_for_tokens(text)), 0.0
        for log10_prob in _score(scoring, text, bos, eos, scratch).log10_probs:
            total += log10_prob
        result = new_float(total)
        give_back(scratch)
    release(owner)
    give_back(memory)
    return result


@brief_kernel
def _terms(
    scoring: Scoring,
    reader: RowReader,
    /,
    sentence: PyObject,
    bos: bool,
    eos: bool,
) -> PyObject:
    """A list with a tuple for each token: KenLM's three fields, or those of a `TokenScore`."""
    memory, result = borrow(reader.room_for(sentence)), NULL
    text, owner = reader.read(sentence, memory)
    if len(text):
        scratch = borrow(CELLS_TO_SCORE * room_for_tokens(text))
        result = _list_terms(scoring.conventions, text, _score(scoring, text, bos, eos, scratch))
        give_back(scratch)
    release(owner)
    give_back(memory)
    return result


@routine
def _list_terms(conventions: Conventions, text: U8, matches: _Terms) -> Any:
    words, origins = matches.words, matches.origins
    terms = python("PyList_New", len(matches.tokens))
    for i in range(len(matches.tokens) if terms else 0):
        token, log10_prob = matches.tokens[i], matches.log10_probs[i]
        order = python("PyLong_FromLongLong", matches.orders[i])
        oov = python("PyBool_FromLong", token == UNK)
        if conventions.verbatim:
            term = new_tuple((new_float(log10_prob), order, oov))
        else:
            written = _written(token, text[words.starts[origins[i]] : words.ends[origins[i]]])
            surprisal = new_float(0 - log10_prob * BITS_PER_LOG10)
            term = new_tuple((written, new_float(log10_prob), surprisal, order, oov))
        if not term:
            release(terms)
            return NULL
        python("PyList_SetItem", terms, i, term)
    return terms


@routine
def _written(token: int, word: U8) -> Any:
    """A token as a `str`. An unknown word is shown as it was written."""
    if token == EOS:
        marker = on_stack(1)
        marker[0] = _EOS_TEXT
        return python("PyUnicode_FromString", marker.ctypes.data)
    return python("PyUnicode_FromStringAndSize", word.ctypes.data, len(word))
