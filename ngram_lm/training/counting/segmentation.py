"""Spots a corpus whose spaces do not separate its words, and names the tokenizer that it needs."""

import numpy as np

from ngram_lm.errors import InputError, option, warn
from ngram_lm.runtime.kernels import I64, U8, Bools
from ngram_lm.text.vocabulary import Vocabulary

# Runs of letters that are this long on average are clauses. Words are half as long, or less.
_CHINESE_CLAUSE, _THAI_CLAUSE = 4, 10


def measure_scripts(text: bytes) -> I64:
    """Three counts, which may be summed over passages.

    They are: all characters; those of scripts that put no spaces between words; and how many of
    those there would be if each unbroken run of them were a short clause.
    """
    data = np.frombuffer(text, np.uint8)
    counts = _runs(_is_chinese(data), _CHINESE_CLAUSE)
    if b"\xe0" in text or b"\xe1" in text:
        # A zero-width space may mark the words, but it does not separate tokens.
        visible = np.frombuffer(text.replace("\u200b".encode(), b""), np.uint8)
        counts += _runs(_is_like_thai(visible), _THAI_CLAUSE)
    return np.array([np.count_nonzero(data & 0xC0 != 0x80) if counts[0] else len(text), *counts])


def _is_chinese(data: U8) -> Bools:
    """Marks the first bytes of U+3000 to U+9FFF, which has Japanese too, and of its punctuation."""
    marked = data - np.uint8(0xE3) <= 0xE9 - 0xE3
    if marked.any():
        marked[:-1] |= (data[:-1] == 0xEF) & (data[1:] == 0xBC)
    return marked


def _is_like_thai(data: U8) -> Bools:
    """Marks the first bytes of Thai, Lao, Tibetan, Burmese and Khmer characters."""
    first, second = data[:-1], data[1:]
    burmese_or_khmer = (first == 0xE1) & ((second <= 0x82) | (second & 0xFE == 0x9E))
    return ((first == 0xE0) & (second >= 0xB8)) | burmese_or_khmer


def _runs(marked: Bools, clause: int) -> I64:
    count = np.count_nonzero(marked)
    runs = count and count - np.count_nonzero(marked[3:] & marked[:-3])
    return np.array([count, clause * runs])


def refuse_unsegmented(scripts: I64) -> None:
    characters, unspaced, in_clauses = scripts
    if unspaced and unspaced >= characters / 5 and unspaced >= in_clauses:
        raise InputError(
            "the text has no spaces between its words, as in Chinese, Japanese or Thai, so whole"
            f" clauses would become words; use {option(tokenizer='chars')}, or"
            f" {option(tokenizer='whitespace')} if it is already segmented"
        )


def hint_at_raw_prose(vocabulary: Vocabulary, occurrences: I64) -> None:
    ends = vocabulary.bounds[1:]
    last, before = vocabulary.spelling[ends - 2], vocabulary.spelling[ends - 3]
    stuck = np.isin(last, list(b",.;:!?")) & (before >= ord("a"))
    if occurrences[stuck].sum() > 0.04 * occurrences.sum():
        warn(
            "punctuation is stuck to many words, so 'end' and 'end.' count as different ones; for"
            f" raw prose use {option(tokenizer='words', split_sentences=True)}"
        )
