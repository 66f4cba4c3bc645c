"""Encodes each distinct word once, where that gives the same pieces as encoding the sentence.

Text is cut before each space that follows an ordinary character, so a word keeps that space.
A word inside a sentence is encoded after the word "a", whose own pieces are then left out. That way
the library treats it as it would there, whatever it does at the start of a text.
"""

import os
import threading
from typing import Any, NamedTuple, Protocol

import numpy as np

from ngram_lm.runtime.kernels import F32, I64, U8, U32, Bools, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import between, trailing_zeros
from ngram_lm.text.lexicon import Lexicon
from ngram_lm.text.spans import CR, LF, PADDING, SPACE, Spans, concatenate, line_ends
from ngram_lm.text.tokenizing.subwords.rounding import Rounding
from ngram_lm.text.tokenizing.unicode import table_of

# Letters, digits and punctuation that no normal form turns into a space, or into nothing.
ORDINARY = r"[[!-~\p{Lu}\p{Ll}\p{Lo}\p{Nd}\p{P}]&&[\p{dt=None}\p{dt=Canonical}]]"

_FIRST_WORD = "a"
_MAX_WORDS, _MAX_BYTES = 1 << 19, 1 << 25  # Then a new cache takes over.
_MAX_MEAN_WORD_BYTES = 40  # Longer runs are clauses, which seldom come again.
_INSIDE = 0xFF  # Stands for the space at a cut. UTF-8 never has this byte.
_BREAKS = 2  # The ids of CR and LF, plus this, wrap round to 0 and 1.


class Encoder(Protocol):
    def tokens(self, sentences: list[str]) -> list[str]: ...
    def rounding(self, tokens: bytes) -> Rounding: ...


class _CachedTokens(NamedTuple):
    """CR, LF, and then each word's tokens. An entry starts with a space."""

    text: bytes  # With PADDING.
    bounds: I64
    rounding: Rounding


class WordCache:
    """Threads share it. Entries are replaced and never changed, so only adding needs the lock."""

    def __init__(self, encoder: Encoder, endings: str) -> None:
        self.process = os.getpid()
        self._encoder, self._ends_word = encoder, table_of(endings)
        self._lock, self._lexicon = threading.Lock(), Lexicon(1 << 15)
        self._spelled = 0  # How much of the lexicon's spelling has been encoded.
        self._skipped = len(encoder.tokens([_FIRST_WORD])[0])
        self._entries = _CachedTokens(
            b" \r \n" + PADDING, np.array([0, 2, 4]), Rounding.exact(_BREAKS)
        )

    @property
    def is_full(self) -> bool:
        return len(self._lexicon) > _MAX_WORDS or len(self._entries.text) > _MAX_BYTES

    def split(self, text: bytes) -> bytes | None:
        """None if the cache is of no use for this text."""
        marked = np.frombuffer(text + PADDING, np.uint8).copy()
        starts, ends = np.empty((2, len(text) + 1), np.uint32)
        count = _cut(marked, self._ends_word, starts, ends)
        if count * _MAX_MEAN_WORD_BYTES < len(text) or b"\0" in text:  # A key cannot hold NUL.
            return None
        words = Spans(marked.tobytes(), starts[:count], ends[:count])
        words.keys  # noqa: B018  They are made before the lock is taken.
        with self._lock:
            ids = self._lexicon.add(words) + np.uint32(_BREAKS)
            entries = self._encode_new_words()
        tokens = concatenate(entries.text, entries.bounds.take(ids), entries.bounds[1:].take(ids))
        doubtful = np.empty(count, np.int64)
        doubtful = doubtful[: _find_doubtful(ids, *entries.rounding, doubtful)]
        return self._encoded_again(text, tokens, doubtful.tolist()) if len(doubtful) else tokens

    def _encode_new_words(self) -> _CachedTokens:
        old, spelling = self._entries, self._lexicon.spelling
        if len(spelling) == self._spelled:
            return old
        new = spelling[self._spelled : -1]
        words = new.replace(bytes([_INSIDE]), f"{_FIRST_WORD} ".encode()).decode().split("\n")
        lines = [
            f" {tokens[self._skipped :].lstrip(' ') if word[0] == _INSIDE else tokens}\n"
            for word, tokens in zip(new.split(b"\n"), self._encoder.tokens(words))
        ]
        text = "".join(lines).encode()
        ends = old.bounds[-1] + line_ends(text) - np.arange(1, len(lines) + 1)
        rounding = self._encoder.rounding(text)
        entries = _CachedTokens(
            b"".join([memoryview(old.text)[: old.bounds[-1]], text.replace(b"\n", b""), PADDING]),
            np.append(old.bounds, ends),
            Rounding(*map(np.append, old.rounding, rounding)),
        )
        self._entries, self._spelled = entries, len(spelling)
        return entries

    def _encoded_again(self, text: bytes, tokens: bytes, chosen: list[int]) -> bytes:
        """With some sentences encoded whole."""
        sentences, results = text.replace(b"\r", b"\n").split(b"\n"), tokens.splitlines(True)
        for i, again in zip(chosen, self._encoder.tokens([sentences[i].decode() for i in chosen])):
            results[i] = again.encode() + results[i][-1:]
        return b"".join(results)


@routine
def _character_before(text: U8, end: int) -> Any:
    """Its code point, or 0 if that is above U+FFFF."""
    last = np.int64(text[end - 1])
    if last < 0x80 or last == _INSIDE:
        return SPACE if last == _INSIDE else last
    if text[end - 2] >= 0xC0:
        return (text[end - 2] & 0x1F) << 6 | last & 0x3F
    if text[end - 3] >= 0xE0:
        return (text[end - 3] & 0x0F) << 12 | (text[end - 2] & 0x3F) << 6 | last & 0x3F
    return 0


@kernel
def _cut(text: Out[U8], ends_word: Bools, starts: Out[U32], ends: Out[U32]) -> int:
    """Finds the words and the breaks, and marks the cuts in the text."""
    count = start = 0
    size = len(text) - len(PADDING)
    for base in range(0, size, 64):
        candidates = between(text, base, LF, SPACE - LF)
        while candidates:
            i = base + trailing_zeros(candidates)
            candidates &= candidates - np.uint64(1)
            is_break = text[i] == LF or text[i] == CR
            if i > start and (
                is_break or (text[i] == SPACE and ends_word[_character_before(text, i)])
            ):
                starts[count], ends[count] = start, i
                count, start = count + 1, i
                text[i] = text[i] if is_break else _INSIDE
            if is_break:
                starts[count], ends[count] = i, i + 1
                count, start = count + 1, i + 1
    return count


@kernel
def _find_doubtful(ids: U32, costs: F32, safe_sums: F32, doubtful: Out[I64]) -> int:
    """The sentences in which rounding may decide a word's pieces."""
    count = sentence = 0
    total, is_doubtful = 0.0, False
    for word in ids:
        total += costs[word]
        is_doubtful |= total > safe_sums[word]
        if word < _BREAKS:
            doubtful[count] = sentence
            count, sentence = count + is_doubtful, sentence + 1
            total, is_doubtful = 0.0, False
    return count
