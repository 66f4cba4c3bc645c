"""MurmurHash64A with seed 0, by Austin Appleby. A KenLM file knows a word by this hash."""

from typing import Any

import numpy as np

from ngram_lm.runtime.kernels import U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import load64
from ngram_lm.text.spans import Spans, leading_bytes

_MULTIPLIER, _SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)


@routine
def _folded(value: Any) -> Any:
    return value ^ (value >> _SHIFT)


@routine
def murmur(text: bytes, start: Any, end: Any) -> Any:
    state, position = np.uint64(end - start) * _MULTIPLIER, np.int64(start)
    while position + 8 <= end:
        block = _folded(load64(text, position) * _MULTIPLIER) * _MULTIPLIER
        state, position = (state ^ block) * _MULTIPLIER, position + 8
    if position < end:
        state = (state ^ leading_bytes(text, position, end - position)) * _MULTIPLIER
    return _folded(_folded(state) * _MULTIPLIER)


def hashes_of(words: Spans) -> U64:
    hashes = np.empty(len(words), np.uint64)
    _hash_words(words.text, words.starts, words.ends, hashes)
    return hashes


@kernel
def _hash_words(text: bytes, starts: U32, ends: U32, hashes: Out[U64]) -> None:
    for i in range(len(hashes)):
        hashes[i] = murmur(text, starts[i], ends[i])
