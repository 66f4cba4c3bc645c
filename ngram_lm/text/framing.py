"""Puts `<s>` and `</s>` around each sentence. Training and scoring share these rules."""

from dataclasses import dataclass

import numpy as np

from ngram_lm.kernels import U32, Out, kernel, routine
from ngram_lm.text.lexicon import BOS, EOS, ROW_END, SENTENCE_END, UNK


@dataclass(frozen=True)
class Framed:
    tokens: U32  # Word ids: <s> w1 ... wm </s> <s> ...
    origins: U32  # For each word, the span that it came from.
    row_ends: U32  # For each row, the offset in `tokens` after it.

    @classmethod
    def of(cls, ids: U32, keep_empty: bool) -> "Framed":
        tokens, origins = np.empty((2, 2 * len(ids) + 1), np.uint32)
        row_ends = np.empty(len(ids), np.uint32)
        size, rows = _frame(ids, keep_empty, tokens, origins, row_ends)
        return cls(tokens[:size], origins[:size], row_ends[:rows])


@routine
def frame(ids: U32, keep_empty: bool, tokens: U32, origins: U32, row_ends: U32) -> tuple[int, int]:
    """A marker in its own place is not added again; anywhere else it is the unknown word."""
    rows = opening = first = 0
    tokens[0], size = BOS, 1
    for i in range(len(ids)):
        word = ids[i]
        if word >= SENTENCE_END:
            if keep_empty or size > opening + 1:
                tokens[size], origins[size], opening = EOS, i, size + 1
                tokens[opening], size = BOS, opening + 1
            if word == ROW_END:
                row_ends[rows] = opening
                rows += 1
            first = i + 1
            continue
        if word == BOS or word == EOS:  # noqa: SIM109
            if i == first if word == BOS else ids[i + 1] >= SENTENCE_END:
                continue
            word = np.uint32(UNK)
        tokens[np.uint64(size)], origins[np.uint64(size)] = word, i
        size += 1
    return opening, rows


@kernel
def _frame(
    ids: U32, keep_empty: bool, tokens: Out[U32], origins: Out[U32], row_ends: Out[U32]
) -> tuple[int, int]:
    return frame(ids, keep_empty, tokens, origins, row_ends)
