"""Takes a state through the few words of a context, and scores one word after them."""

import math
from typing import Any

import numpy as np

from ngram_lm.runtime.arrays.limits import MAX_ORDER
from ngram_lm.runtime.kernels import I64, U8, Out, PyObject, brief_kernel, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back, on_stack
from ngram_lm.runtime.kernels.objects import NULL, call, new_float, release, utf8
from ngram_lm.scoring.characters import RowReader
from ngram_lm.scoring.sentence import CELLS_TO_READ, read_words, room_for_tokens
from ngram_lm.scoring.stepping import step
from ngram_lm.storage.lookups import Lookups
from ngram_lm.text.framing import frame_context
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK
from ngram_lm.text.spans import PADDING, make_keys

_PADDING_BYTES = len(PADDING)


@routine
def find_word(lookups: Lookups, word: U8) -> Any:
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
    lookups.find_words(text, bounds[:1], bounds[1:], keys, ids[:1])
    give_back(memory)
    return np.int64(ids[0]) if ids[0] < SENTENCE_END else UNK


@routine
def _follow(lookups: Lookups, reader: RowReader, phrase: PyObject, word: int, state: I64) -> bool:
    """Returns False after an error."""
    memory = borrow(reader.room_for(phrase))
    text, owner = reader.read(phrase, memory)
    state[:] = 0
    if len(text):
        room = room_for_tokens(text)
        scratch = borrow((CELLS_TO_READ + 6) * room)
        ids = read_words(lookups, text, scratch[6 * room :]).ids
        size = frame_context(ids, word, scratch, scratch[2 * room :], scratch[4 * room :]) - 1
        for token in scratch[max(size - lookups.order + 1, 0) : size]:
            if token == EOS:
                state[:] = 0
            else:
                step(lookups, -math.inf, state, np.int64(token), state)
        give_back(scratch)
    release(owner)
    give_back(memory)
    return len(text) > 0


@brief_kernel
def follow_phrase(
    lookups: Lookups, reader: RowReader, /, phrase: PyObject, state: Out[I64]
) -> PyObject:
    """Set the state to the one after a phrase."""
    return new_float(0) if _follow(lookups, reader, phrase, UNK, state) else NULL


@brief_kernel
def phrase_prob(
    lookups: Lookups, reader: RowReader, as_token: PyObject, /, word: PyObject, context: PyObject
) -> PyObject:
    """P(word | context). A word that the model does not have as it stands is tokenised first."""
    word_id = find_word(lookups, utf8(word).data)
    if word_id == UNK:
        token = call(as_token, word)
        if not token:
            return NULL
        word_id = find_word(lookups, utf8(token).data)
        release(token)
    state = on_stack(MAX_ORDER)[: lookups.order - 1]
    if not _follow(lookups, reader, context, word_id, state):
        return NULL
    log10_prob = step(lookups, -math.inf, state, word_id, state).log10_prob
    return new_float(0.0 if word_id == BOS else 10.0**log10_prob)
