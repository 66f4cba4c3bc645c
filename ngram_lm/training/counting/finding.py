"""Looks up an n-gram's count in one compiled call, from a `str` or a list or tuple of them.

The kernel takes tokens as they stand. Where a tokenizer might change them, it calls back to Python.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import I64, U8, U64, Binding, PyObject, brief_kernel, routine
from ngram_lm.runtime.kernels.instructions import memory_at, on_stack, python
from ngram_lm.runtime.kernels.objects import call, is_instance, release, utf8
from ngram_lm.storage.trie.index import search
from ngram_lm.text.lexicon import SENTENCE_END, UNK, find_ids
from ngram_lm.text.reading.phrases import phrase_tokens
from ngram_lm.text.reading.reader import Sentence
from ngram_lm.text.spans import SPACE, make_keys
from ngram_lm.training.counting.lookup import Lookup
from ngram_lm.training.counting.statistics import Statistics

_UNLISTED, _UNSURE = -1, -2  # In place of an n-gram's index.
_WORD_CELLS = 16  # Of eight bytes, the last of which is padding. Longer words are left to Python.
_LESS_THAN, _A, _Z, _DELETE = b"<AZ\x7f"


class _Trie(NamedTuple):
    """A kernel takes no list of arrays, so the levels' columns are given by their addresses."""

    table: U64
    spelling: U8
    starts: U64
    words: U64
    counts: U64
    sizes: I64  # Of each level, from the empty context's on.
    count_bytes: int
    goes_by_spaces: bool
    lowercase: bool


class _Types(NamedTuple):
    text: PyObject
    list: PyObject
    tuple: PyObject


def count_finder(statistics: Statistics) -> Callable[[Sentence], int]:
    """The counts must be in memory."""
    levels, tokenizer = statistics.levels, statistics.corpus.tokenizer
    vocabulary, lookup = statistics.corpus.vocabulary, Lookup(statistics)

    def tokenize_and_find(ngram: Sentence) -> int:
        """By holding on to the statistics, this also keeps the addresses valid."""
        tokens = phrase_tokens(ngram, tokenizer)
        if not 1 <= len(tokens) <= len(levels):
            raise InputError(
                f"n-grams of 1 to {len(levels)} tokens were counted, not of {len(tokens)}"
            )
        id_of = vocabulary.id_of
        return lookup.raw([UNK if x == "<UNK>" else id_of.get(x, _UNLISTED) for x in tokens])

    def addresses(name: str) -> U64:
        return np.array([getattr(level, name).ctypes.data for level in levels], np.uint64)

    trie = _Trie(
        vocabulary.table,
        vocabulary.spelling,
        addresses("starts"),
        addresses("words"),
        addresses("counts"),
        sizes=np.array([1, *map(len, levels)], np.int64),
        count_bytes=levels[0].counts.dtype.itemsize,
        goes_by_spaces=tokenizer.goes_by_spaces,
        lowercase=tokenizer.lowercase,
    )
    return Binding(_find_count, trie, _Types(str, list, tuple), tokenize_and_find).call


@routine
def _word_id(trie: _Trie, word: U8, may_be_normalized: bool) -> Any:
    """A word of the vocabulary has been through the tokenizer. Of another, that must be plain."""
    if not 0 < len(word) <= 8 * (_WORD_CELLS - 1):
        return _UNSURE
    text, cells = on_stack(_WORD_CELLS).view(np.uint8), on_stack(3)
    bounds, keys, ids = (
        cells[:1].view(np.uint32),
        cells[1:2].view(np.uint64),
        cells[2:].view(np.uint32),
    )
    is_plain = True
    for i, byte in enumerate(word):
        if byte <= SPACE:
            return _UNSURE
        text[i] = byte
        is_plain &= (byte != _LESS_THAN) & (not (trie.lowercase and _A <= byte <= _Z))
        is_plain &= (byte < _DELETE) | (not (trie.lowercase | may_be_normalized))
    bounds[0], bounds[1] = 0, len(word)
    make_keys(text, bounds[:1], bounds[1:], keys)
    find_ids(trie.table, trie.spelling, text, bounds[:1], bounds[1:], keys, ids[:1])
    if UNK < ids[0] < SENTENCE_END:
        return np.int64(ids[0])
    return _UNLISTED if is_plain else _UNSURE


@routine
def _extend(trie: _Trie, context: Any, length: Any, word: Any) -> Any:
    """The index of a context of this length, followed by a word."""
    if _UNSURE in (context, word) or length + 1 >= len(trie.sizes):
        return _UNSURE
    if _UNLISTED in (context, word):
        return _UNLISTED
    if not length:
        return word
    starts = memory_at(trie.starts[length], 4 * (trie.sizes[length] + 1)).view(np.uint32)
    words = memory_at(trie.words[length], 4 * trie.sizes[length + 1]).view(np.uint32)
    first, end = np.int64(starts[context]), np.int64(starts[context + 1])
    rank = search(words, first, 1, end - first, word) if end > first else -1
    return first + rank if rank >= 0 else _UNLISTED


@brief_kernel
def _find_count(trie: _Trie, types: _Types, in_python: PyObject, /, ngram: PyObject) -> PyObject:
    index = length = 0
    if is_instance(ngram, types.list) or is_instance(ngram, types.tuple):
        for length in range(1, np.int64(python("PySequence_Size", ngram)) + 1):
            token = python("PySequence_GetItem", ngram, length - 1)
            if not token:
                return token
            index = _extend(trie, index, length - 1, _word_id(trie, utf8(token).data, False))
            release(token)
    elif trie.goes_by_spaces and is_instance(ngram, types.text):
        text, start = utf8(ngram).data, 0
        for end in range(len(text) + 1):
            if end == len(text) or text[end] == SPACE:
                index = _extend(trie, index, length, _word_id(trie, text[start:end], True))
                start, length = end + 1, length + 1
    if not length or index == _UNSURE:
        return call(in_python, ngram)
    count = 0
    if index != _UNLISTED:
        cell = memory_at(trie.counts[length - 1] + np.uint64(index * trie.count_bytes), 8)
        count = cell.view(np.int64)[0] if trie.count_bytes == 8 else cell.view(np.uint32)[0]
    return python("PyLong_FromLongLong", count)
