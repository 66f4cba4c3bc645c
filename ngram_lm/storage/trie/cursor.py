"""Reads a level's n-grams in order, as keys that can be compared with another level's."""

import numpy as np

from ngram_lm.runtime.kernels import U32, U64, Out, kernel
from ngram_lm.runtime.tasks.columns import Column, dense, item
from ngram_lm.storage.trie.level import Level

_NO_MORE = 2**64 - 1


class LevelCursor:
    """A place among the followers of some contexts. A key is `context << 32 | word`."""

    def __init__(self, level: Level, numbering: Column, contexts: slice) -> None:
        self._level, self._numbering = level, numbering  # The contexts' numbers in the keys.
        self._context, self._last_context = contexts.start, contexts.stop
        self._ngram, self._end = (item(level.starts, x) for x in (contexts.start, contexts.stop))
        self._starts = np.empty(0, np.uint32)  # Of the contexts that have been read.
        self.keys = np.empty(0, np.uint64)  # Those that have been read, from this place on.
        self.word_bits = 0  # The length of the largest word in them.

    def __len__(self) -> int:
        return self._end - self._ngram

    def read(self, amount: int) -> int:
        """Have up to `amount` keys ready. Returns a key up to which none is still unread."""
        while len(self) and not len(self.keys):
            contexts = slice(self._context, min(self._context + amount, self._last_context))
            self._starts = self._level.starts_in(contexts)
            ngrams = slice(self._ngram, min(self._ngram + amount, int(self._starts[-1])))
            if ngrams.start == ngrams.stop:  # None of these contexts has a follower left.
                self._context = contexts.stop
                continue
            words = dense(self._level.words, ngrams)
            self.keys = np.zeros(len(words), np.uint64)
            _make_keys(
                self._starts, dense(self._numbering, contexts), words, self._ngram, self.keys
            )
            self.word_bits = int(words.max()).bit_length()
        return int(self.keys[-1]) if len(self.keys) < len(self) else _NO_MORE

    def take_below(self, limit: int) -> tuple[slice, U64]:
        """Move past the keys below a limit. Returns which n-grams they are, and the keys."""
        keys = self.keys[: self.keys.searchsorted(np.uint64(limit))]
        ngrams = slice(self._ngram, self._ngram + len(keys))
        if len(keys):  # The rest are few, and are read again with those that follow.
            self._context += int(self._starts.searchsorted(np.uint32(ngrams.stop), "right")) - 1
            self._ngram, self.keys = ngrams.stop, np.empty(0, np.uint64)
        return ngrams, keys


@kernel
def _make_keys(starts: U32, contexts: U32, words: U32, first: int, keys: Out[U64]) -> None:
    """Each context marks its first follower, and the marks are carried on, with no branch."""
    for i in range(len(contexts)):
        place = max(starts[i] - first, 0)
        if place >= len(keys):
            break
        keys[np.uint64(place)] = contexts[i]
    context = keys[0]
    for i in range(len(keys)):
        context = max(context, keys[i])
        keys[i] = context << np.uint64(32) | words[i]
