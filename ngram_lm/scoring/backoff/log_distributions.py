"""Many whole distributions of a back-off model at once, as natural logs in any order of words."""

from typing import Any, NamedTuple, cast

import numpy as np

from ngram_lm.runtime.arrays.logarithms import LN_10
from ngram_lm.runtime.kernels import F32, F64, I64, U32, Out, kernel, routine
from ngram_lm.scoring.backoff.stepping import log10_backoffs
from ngram_lm.scoring.compiled import TokenRun
from ngram_lm.scoring.stepper import Stepper, states_before
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.lookups import ListingLookups
from ngram_lm.text.lexicon import BOS, UNK

_NONE = np.uint32(2**32 - 1)
_ROWS_A_CALL = 1024  # So that Ctrl-C is heard.


class _Columns(NamedTuple):
    """A word has one column or none, but `<unk>` may have many."""

    first: U32  # By word, or `_NONE`.
    next: U32  # By column: another of the same word, or `_NONE`.
    log_unigrams: F32  # By column.


class _Room(NamedTuple):
    words: Out[U32]
    log10_probs: Out[F64]
    bigrams: Out[F32]  # The row after one word.


class LogDistributions:
    """For a storage that lists its followers."""

    def __init__(self, storage: NgramStorage, stepper: Stepper, unigrams: F64, words: U32) -> None:
        self._storage, self._stepper = storage, stepper
        with np.errstate(divide="ignore"):
            logs = np.log(unigrams[words] * (words != BOS)).astype(np.float32)
        first, following = np.full(len(unigrams), _NONE), np.empty(len(words), np.uint32)
        _link(words, first, following)
        self._columns = _Columns(first, following, logs)

    def __call__(self, run: TokenRun, tokens: I64, rows: F32) -> None:
        lookups, size = cast(ListingLookups, self._storage.lookups), len(self._columns.first)
        states = np.concatenate(list(states_before(self._stepper, run)))[tokens]
        backoffs = log10_backoffs(lookups, states).ravel()
        room = _Room(np.empty(size, np.uint32), np.empty(size), np.empty_like(rows[0]))
        by_last_word = np.argsort(states[:, :1].sum(axis=1))
        for start in range(0, len(rows), _ROWS_A_CALL):
            chosen = by_last_word[start : start + _ROWS_A_CALL]
            _fill(lookups, self._columns, states.ravel(), backoffs, chosen, rows.ravel(), room)


@kernel
def _link(words: U32, first: Out[U32], following: Out[U32]) -> None:
    for column, word in enumerate(words):
        if word != BOS:
            following[column], first[word] = first[word], column


@routine
def _extend(
    lookups: ListingLookups,
    columns: _Columns,
    state: I64,
    backoffs: F64,
    known: int,
    below: F32,
    row: F32,
    room: _Room,
) -> None:
    """From the row after the last `known` words to that after one for each back-off weight.

    It starts as the weighted row below, and the followers of each longer context overwrite it.
    """
    log_weight = np.float32(LN_10 * _sum(backoffs[known:]))
    for i in range(len(below)):
        row[i] = below[i] + log_weight
    for length in range(known + 1, len(backoffs) + 1):
        if state[length - 1]:
            log10_weight = _sum(backoffs[length:])
            for i in range(lookups.followers(state, length + 1, room.words, room.log10_probs)):
                column: Any = columns.first[room.words[i]]
                while column != _NONE:
                    row[column] = LN_10 * (min(room.log10_probs[i], 0.0) + log10_weight)
                    column = columns.next[column] if room.words[i] == UNK else _NONE


@kernel
def _fill(
    lookups: ListingLookups,
    columns: _Columns,
    states: I64,
    backoffs: F64,
    chosen: I64,
    rows: Out[F32],
    room: _Room,
) -> None:
    """A common word has thousands of followers, so the rows after one word list them only once."""
    width, unigrams, held = lookups.order - 1, columns.log_unigrams, 0
    for i, number in enumerate(chosen):
        state, own = states[number * width :], backoffs[number * width : (number + 1) * width]
        row, node = rows[number * len(unigrams) :], state[0] if width else 0
        if node and node != held and i + 1 < len(chosen) and node == states[chosen[i + 1] * width]:
            _extend(lookups, columns, state, own[:1], 0, unigrams, room.bigrams, room)
            held = node
        if node and node == held:
            _extend(lookups, columns, state, own, 1, room.bigrams, row, room)
        else:
            _extend(lookups, columns, state, own, 0, unigrams, row, room)


@routine
def _sum(values: F64) -> float:
    total = 0.0
    for value in values:
        total += value
    return total
