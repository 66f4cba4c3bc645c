"""A hash table from tokens to numbers, which compiled loops search and fill.

A slot is two uint64s: the token's key, then its id above the offset of its spelling. A key that
is only a hash is confirmed on the spelling, so a collision never merges two words.
"""

from typing import Any

import numpy as np

from ngram_lm.runtime.arrays.limits import MAX_VOCABULARY_BYTES, MAX_WORDS, require_within
from ngram_lm.runtime.kernels import AHEAD, U8, U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import prefetch
from ngram_lm.text.spans import CR, LF, MIXER, PADDING, Spans, copy_text, leading_bytes

UNK, BOS, EOS = 0, 1, 2
SPECIAL_WORDS = b"<unk>\n<s>\n</s>\n"
SENTENCE_END, ROW_END = 2**32 - 2, 2**32 - 1  # The ids of CR and LF.

_HALF, _LOW_HALF = np.uint64(32), np.uint64(2**32 - 1)
_CAPITAL_UNK_KEY = int.from_bytes(b"<UNK>", "little")
_FIX = "train on less varied text, or with a tokenizer that makes shorter words"


class Lexicon:
    """Numbers words in the order of their first appearance, after the three special ones."""

    def __init__(self, room: int = 1 << 10) -> None:
        breaks = np.array([CR, SENTENCE_END << 32, LF, ROW_END << 32], np.uint64)
        self.table = _resized(breaks, room + 8)
        self._spelling = np.empty(0, np.uint8)
        self._used = np.zeros(2, np.uint64)  # Words, and bytes of spelling.
        self.add(Spans.of(SPECIAL_WORDS))

    @classmethod
    def for_corpus(cls, room: int = 1 << 10) -> "Lexicon":
        """One in which `<UNK>` is another spelling of the unknown word."""
        lexicon = cls(room)
        _move_entries(np.array([_CAPITAL_UNK_KEY, UNK << 32], np.uint64), lexicon.table)
        return lexicon

    def __len__(self) -> int:
        return int(self._used[0])

    @property
    def spelling(self) -> bytes:
        """The words in order, each followed by LF."""
        return self._spelling[: int(self._used[1])].tobytes()

    def final_table(self) -> U64:
        """The table with short words, the frequent ones, put in first and so found first."""
        slots = self.table.reshape(-1, 2)
        slots = slots.compress(slots[:, 0] != 0, axis=0)
        lengths = np.bitwise_count((slots.view(np.uint8) != 0).view(np.uint64)[:, 0])
        return _resized(slots.take(lengths.argsort(kind="stable"), axis=0).ravel(), len(self) + 8)

    def add(self, spans: Spans) -> U32:
        """The id of every token, new ones included."""
        ids = np.empty(len(spans), np.uint32)
        done = 0
        while True:
            self._reserve_spelling(len(spans.text))
            rest = spans.starts[done:], spans.ends[done:], spans.keys[done:], ids[done:]
            done += _add(self.table, self._spelling, self._used, spans.text, *rest)
            require_within(MAX_WORDS, len(self), "the number of distinct words", _FIX)
            size = int(self._used[1])
            require_within(MAX_VOCABULARY_BYTES, size, "the vocabulary's size in bytes", _FIX)
            if done == len(spans):
                return ids
            self.table = _resized(self.table, min(2 * len(self), MAX_WORDS))

    def _reserve_spelling(self, more: int) -> None:
        size = int(self._used[1])
        if (needed := size + more + len(PADDING)) > len(self._spelling):
            old, self._spelling = self._spelling, np.empty(size + needed, np.uint8)
            self._spelling[:size] = old[:size]


def distinct(spans: Spans) -> tuple[bytes, U32]:
    """The special words and each distinct token, with LF after each; and every token's id."""
    lexicon = Lexicon(min(len(spans), 1 << 14))
    ids = lexicon.add(spans)
    return lexicon.spelling, ids


def _resized(table: U64, room: int) -> U64:
    """A table with the same entries that is half full when it holds `room` of them."""
    resized = np.zeros(4 * room, np.uint64)
    _move_entries(table, resized)
    return resized


@routine
def _home(table: U64, key: Any) -> Any:
    mixed = (key ^ (key >> np.uint64(31))) * MIXER
    return ((mixed >> _HALF) * np.uint64(len(table) >> 1) >> _HALF) * np.uint64(2)


@routine
def _next(table: U64, slot: Any) -> Any:
    return slot + np.uint64(2) if slot + np.uint64(2) < np.uint64(len(table)) else np.uint64(0)


@routine
def is_spelled(spelling: U8, offset: Any, text: bytes, start: Any, length: Any) -> bool:
    for i in range(0, length, 8):
        rest = length - i
        if leading_bytes(spelling, offset + i, rest) != leading_bytes(text, start + i, rest):
            return False
    return spelling[offset + length] == LF


@routine
def _slot(table: U64, spelling: U8, text: bytes, start: Any, end: Any, key: Any) -> Any:
    """The slot that holds a token, or else the empty one where it belongs."""
    slot = _home(table, key)
    length = np.int64(end) - np.int64(start)
    while table[slot]:
        if table[slot] == key:
            offset = np.int64(table[slot + np.uint64(1)] & _LOW_HALF)
            if length <= 8 or is_spelled(spelling, offset, text, np.int64(start), length):
                break
        slot = _next(table, slot)
    return slot


@routine
def find_ids(
    table: U64, spelling: U8, text: bytes, starts: U32, ends: U32, keys: U64, ids: U32
) -> None:
    """An empty slot reads as id 0, which is `<unk>`."""
    for i in range(min(AHEAD, len(keys))):
        prefetch(table, _home(table, keys[i]))
    for i in range(len(keys)):
        prefetch(table, _home(table, keys[min(i + AHEAD, len(keys) - 1)]))
        slot = _slot(table, spelling, text, starts[i], ends[i], keys[i])
        ids[i] = table[slot + np.uint64(1)] >> _HALF


@kernel
def _add(
    table: Out[U64],
    spelling: Out[U8],
    used: Out[U64],
    text: bytes,
    starts: U32,
    ends: U32,
    keys: U64,
    ids: Out[U32],
) -> int:
    """Returns how many tokens are done. It stops early when the table is half full, or when the
    spelling is full: spans that touch or overlap take more room than their text.
    """
    for i in range(len(keys)):
        prefetch(table, _home(table, keys[min(i + AHEAD, len(keys) - 1)]))
        slot = _slot(table, spelling, text, starts[i], ends[i], keys[i])
        if not table[slot]:
            size = np.int64(used[1]) + np.int64(ends[i]) - np.int64(starts[i]) + len(PADDING)
            if 4 * np.int64(used[0]) >= len(table) - 8 or size > len(spelling):
                return i
            table[slot], table[slot + np.uint64(1)] = keys[i], used[0] << _HALF | used[1]
            end = copy_text(text, starts[i], ends[i], spelling, np.int64(used[1]))
            spelling[end] = LF
            used[0], used[1] = used[0] + np.uint64(1), end + 1
        ids[i] = table[slot + np.uint64(1)] >> _HALF
    return len(keys)


@kernel
def _move_entries(source: U64, target: Out[U64]) -> None:
    for i in range(0, len(source), 2):
        if source[i]:
            slot = _home(target, source[i])
            while target[slot]:
                slot = _next(target, slot)
            target[slot], target[slot + np.uint64(1)] = source[i], source[i + 1]
