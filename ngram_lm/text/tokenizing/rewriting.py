"""Applies a Python function to the words of a text, once for each distinct word."""

from collections.abc import Callable

import numpy as np

from ngram_lm.text.lexicon import SENTENCE_END, distinct
from ngram_lm.text.spans import PADDING, Spans, concatenate, line_bounds

_SHORT_TEXT = 2000  # Bytes. Below this, finding the distinct words costs more than it saves.


def rewrite_unusual(text: bytes, change: Callable[[str], str]) -> bytes:
    """For a change that goes word by word, and has nothing to do in plain ASCII."""
    if len(text) < _SHORT_TEXT:
        return change(text.decode()).encode()
    spans = Spans.of(text, unusual_only=True)
    return rewrite(spans, lambda words: list(map(change, words)), text) if len(spans) else text


def rewrite(
    spans: Spans, change: Callable[[list[str]], list[str]], original: bytes | None = None
) -> bytes:
    """Replace the spans. `original` is their text, which saves a copy if nothing changes."""
    size = len(spans.text) - len(PADDING)
    spelling, ids = distinct(spans)
    words = spelling.decode().split("\n")[:-1]
    changed = change(words)
    if changed == words:
        return original or spans.text[:size]
    replacements = "\n".join([*changed, ""]).encode()
    bounds = line_bounds(replacements) + size
    is_word = ids < SENTENCE_END
    spans, ids = spans[is_word], ids[is_word]
    starts, ends = np.empty((2, 2 * len(ids) + 1), np.int64)
    starts[0], starts[1::2], starts[2::2] = 0, bounds[ids], spans.ends
    ends[-1], ends[1::2], ends[:-1:2] = size, bounds[1:][ids] - 1, spans.starts
    return concatenate(spans.text[:size] + replacements + PADDING, starts, ends)
