"""What the document so far says of each token: how often it, its contexts and its classes came."""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F32, I64, U32, U64, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back
from ngram_lm.scoring.ensemble.counter import (
    HALF_LIVES,
    SUMS,
    WINDOW,
    Clock,
    FadingCounter,
    cells_for,
)
from ngram_lm.scoring.members import Members
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.text.spans import MIXER

CONTEXT_LENGTHS = 0, 1, 2, 4
CACHED_CLASS_MODELS = 3  # In the first so many, the cache also picks the word within its class.

_LONGEST_LIFE = len(HALF_LIVES) - 1
_SHIFT = np.uint64(32)


class Recalled(NamedTuple):
    """Fading counts, by kind, by half-life and by token. Each kind has `SUMS` rows."""

    contexts: F32  # For each length. The last row counts the times that a new word followed.
    ngrams: F32  # Of each context with the token after it.
    classes: F32  # Of the token's class, in each cached class model.


class Cache(NamedTuple):
    """The plan of its counters, which lie one after another in memory that the caller zeroes.

    Each length of context has one for its n-grams and one for itself. Those of classes come last.
    """

    lengths: I64
    rooms: I64  # The most keys that each counter can have to remember.

    @classmethod
    def of(cls, classes: U32, has_cache: bool) -> "Cache":
        lengths, words = CONTEXT_LENGTHS * has_cache, classes.shape[1]
        rooms = [min(words**size, WINDOW) for length in lengths for size in (length + 1, length)]
        rooms += [int(each.max()) + 1 for each in classes[: CACHED_CLASS_MODELS * has_cache]]
        return cls(np.array(lengths, np.int64), np.array(rooms, np.int64))

    @routine
    def class_models(self) -> int:
        return len(self.rooms) - 2 * len(self.lengths)

    @routine
    def cells(self, counters: int, longest_document: int) -> int:
        """Those of the first so many counters."""
        total = 0
        for room in self.rooms[:counters]:
            total += cells_for(min(room, longest_document))
        return total


class CacheMemory(NamedTuple):
    plan: Cache
    cells: U64
    longest_document: int

    @routine
    def counter(self, number: int) -> FadingCounter:
        start = self.plan.cells(number, self.longest_document)
        cells = self.cells[start : self.plan.cells(number + 1, self.longest_document)]
        return FadingCounter(cells, cells.view(np.float32))

    @routine
    def read(
        self, members: Members, tokens: U32, words: U32, clock: Clock, recalled: Recalled
    ) -> None:
        """The counts for each word, if it came at its time, which is its place among `tokens`."""
        size, kinds = len(words), len(self.plan.lengths)
        memory = borrow(6 * size)
        contexts, keys = (
            memory[: 2 * size].view(np.uint64),
            memory[2 * size : 4 * size].view(np.uint64),
        )
        values, classes = memory[4 * size : 5 * size].view(np.float32), memory[5 * size :]
        for number in range(len(self.plan.rooms)):
            kind, values[:] = number // 2, 0
            if kind >= kinds:
                members.translate(number - 2 * kinds + 1, words, classes)
                for i in range(size):
                    keys[i] = np.uint64(classes[i]) * MIXER
                sums = recalled.classes[(number - 2 * kinds) * SUMS * size :]
            elif number % 2 == 0:
                for i in range(size):
                    contexts[i] = _context_key(tokens, clock.times[i], self.plan.lengths[kind])
                    keys[i] = _joined(contexts[i], words[i])
                sums = recalled.ngrams[kind * SUMS * size :]
            else:
                seen = recalled.ngrams[(kind * SUMS + _LONGEST_LIFE) * size :]
                for i in range(size):
                    keys[i], values[i] = contexts[i], max(1 - 4 * seen[i], 0)
                sums = recalled.contexts[kind * SUMS * size :]
            self.counter(number).add(keys, clock, values, sums)
        give_back(memory)


@routine
def _context_key(tokens: U32, place: int, length: int) -> Any:
    """A hash of the words before a place, as far back as its sentence goes."""
    key, is_open = np.uint64(0), True
    for back in range(1, length + 1):
        token = tokens[np.uint64(place - back)]
        key = _joined(key, token) if is_open else key
        is_open &= (token != BOS) & (token != EOS)
    return key


@routine
def _joined(context: Any, word: Any) -> Any:
    return ((context ^ context >> _SHIFT) + np.uint64(word) + MIXER) * MIXER
