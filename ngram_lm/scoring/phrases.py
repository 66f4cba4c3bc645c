"""Reads the few words of a context, and scores one word after them, each in a single call."""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import U8, U32, PyObject, brief_kernel, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back, on_stack, python
from ngram_lm.runtime.kernels.objects import NULL, call, new_float, new_tuple, release, utf8
from ngram_lm.scoring.characters import RowReader
from ngram_lm.scoring.compiled import CompiledModel, Rules, Scores, TokenRun, mark
from ngram_lm.scoring.sentence import CELLS_TO_SCORE, read_words, room_for_tokens
from ngram_lm.text.framing import frame_context
from ngram_lm.text.lexicon import BOS, SENTENCE_END, UNK
from ngram_lm.text.spans import PADDING, make_keys

_PADDING_BYTES = len(PADDING)


@routine
def find_word(model: CompiledModel, word: U8) -> Any:
    """The id of one token, taken as it is."""
    if not len(word):
        return UNK
    memory, cells = borrow((len(word) + _PADDING_BYTES) // 4 + 1), on_stack(3)
    text, bounds = memory.view(np.uint8), cells[:1].view(np.uint32)
    for i in range(len(word)):
        text[i] = word[i]
    bounds[0], bounds[1] = 0, len(word)
    keys, ids = cells[1:2].view(np.uint64), cells[2:].view(np.uint32)
    make_keys(text, bounds[:1], bounds[1:], keys)
    model.find_words(text, bounds[:1], bounds[1:], keys, ids[:1])
    give_back(memory)
    return np.int64(ids[0]) if ids[0] < SENTENCE_END else UNK


class PhraseReader(NamedTuple):
    model: CompiledModel
    rows: RowReader
    rules: Rules
    has_cache: bool


@routine
def _framed(reader: PhraseReader, text: U8, word: int, scratch: U32) -> TokenRun:
    """A context with a word after it. The first six cells for each token stay free."""
    room = room_for_tokens(text)
    tokens, origins = scratch[6 * room : 8 * room], scratch[8 * room : 10 * room]
    words = read_words(reader.model, text, scratch[10 * room :])
    start, end = frame_context(words.ids, word, tokens, origins, scratch)
    marks = scratch[len(scratch) - room :].view(np.uint8)[: (end - start) * reader.has_cache]
    origins[end - 1] = len(words.ids) - 1
    mark(tokens[start:], origins[start:], words.keys, marks)
    return TokenRun(tokens[start:end], marks, end - start - 1, reader.rules)


@brief_kernel
def context_tokens(reader: PhraseReader, /, phrase: PyObject) -> PyObject:
    """The bytes of a context's tokens, and of their marks."""
    memory, result = borrow(reader.rows.room_for(phrase)), NULL
    text, owner = reader.rows.read(phrase, memory)
    if len(text):
        scratch = borrow(CELLS_TO_SCORE * room_for_tokens(text))
        tokens, marks, _, _ = _framed(reader, text, UNK, scratch)
        ids = python("PyBytes_FromStringAndSize", tokens.ctypes.data, 4 * len(tokens))
        flags = python("PyBytes_FromStringAndSize", marks.ctypes.data, len(marks))
        result = new_tuple((ids, flags))
        give_back(scratch)
    release(owner)
    give_back(memory)
    return result


@brief_kernel
def phrase_prob(
    reader: PhraseReader, as_token: PyObject, /, word: PyObject, context: PyObject
) -> PyObject:
    """P(word | context). A word that the model does not have as it stands is tokenised first."""
    word_id = find_word(reader.model, utf8(word).data)
    if word_id == UNK:
        token = call(as_token, word)
        if not token:
            return NULL
        word_id = find_word(reader.model, utf8(token).data)
        release(token)
    memory, result = borrow(reader.rows.room_for(context)), NULL
    text, owner = reader.rows.read(context, memory)
    if len(text):
        room = room_for_tokens(text)
        scratch = borrow(CELLS_TO_SCORE * room)
        run, log10_probs = (
            _framed(reader, text, word_id, scratch),
            scratch[: 4 * room].view(np.float64),
        )
        reader.model.score(run, Scores(log10_probs, scratch[4 * room :], log10_probs[:0]))
        result = new_float(0.0 if word_id == BOS else 10.0 ** log10_probs[run.first])
        give_back(scratch)
    release(owner)
    give_back(memory)
    return result
