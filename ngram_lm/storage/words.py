"""A vocabulary as an `.nglm` file holds it. Look-ups trust it, so it is checked before use."""

import numpy as np

from ngram_lm.runtime.kernels import U8, U64, Out, kernel
from ngram_lm.text.lexicon import ROW_END, SENTENCE_END, SPECIAL_WORDS
from ngram_lm.text.spans import LF, PADDING, Spans
from ngram_lm.text.vocabulary import Vocabulary

_BREAKS = [SENTENCE_END, ROW_END]


def is_word_list(spelling: bytes, size: int) -> bool:
    """Whether these are `size` words of UTF-8, the special ones first, with LF after each."""
    try:
        spelling.decode()
    except UnicodeDecodeError:
        return False
    is_framed = spelling.startswith(SPECIAL_WORDS) and spelling.endswith(b"\n")
    return is_framed and _has_lines(spelling, size)


def _has_lines(text: bytes, count: int) -> bool:
    """None of them may be empty."""
    is_break = np.frombuffer(text, np.uint8) == LF
    return np.count_nonzero(is_break) == count and not (is_break[1:] & is_break[:-1]).any()


def stored_vocabulary(spelling: U8, table: U8, size: int) -> Vocabulary | None:
    """A copy in memory, or None if the arrays are damaged."""
    text, slots = spelling.tobytes(), np.empty(len(table) // 16 * 2, np.uint64)
    lines = text[: -len(PADDING)]
    if not (text.endswith(PADDING) and is_word_list(lines, size)):
        return None
    stored = table[: slots.nbytes].view(np.uint64)
    empty, beyond = _copy_slots(stored, size, len(lines), slots)
    vocabulary = Vocabulary(np.frombuffer(text, np.uint8), slots, size)
    if not empty or beyond != len(_BREAKS):
        return None
    return vocabulary if vocabulary.ids(Spans.of(b"\r\n")).tolist() == _BREAKS else None


@kernel
def _copy_slots(stored: U64, words: int, spelling_bytes: int, slots: Out[U64]) -> tuple[int, int]:
    """Returns how many slots are empty, and how many point beyond the words or their spelling."""
    empty = beyond = 0
    for i in range(len(stored) // 2):
        key, value = stored[2 * i], stored[2 * i + 1]
        slots[2 * i], slots[2 * i + 1] = key, value
        word, offset = np.int64(value >> np.uint64(32)), np.int64(np.uint32(value))
        empty += key == 0
        beyond += int((word >= words) | (offset >= spelling_bytes))
    return empty, beyond
