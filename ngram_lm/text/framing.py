"""Puts `<s>` and `</s>` around each sentence. This is the one rule for written markers.

`<s>` at the start of a sentence and `</s>` at its end are dropped, however many there are. `</s>`
and then `<s>` end one sentence and begin the next. Any other marker is the unknown word.
"""

from dataclasses import dataclass

import numpy as np

from ngram_lm.errors import warn
from ngram_lm.runtime.kernels import U32, Out, kernel, routine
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


def warn_of_inner_markers(ids: U32, tokens: U32) -> None:
    """`tokens` is what `Framed` made of `ids`."""
    if np.count_nonzero(tokens == UNK) > np.count_nonzero(ids == UNK):
        warn(
            "some lines have <s> or </s> between their words, where it is read as <unk>; put one"
            " sentence on each line, with nothing before <s> or after </s>"
        )


@routine
def frame(ids: U32, keep_empty: bool, tokens: U32, origins: U32, row_ends: U32) -> tuple[int, int]:
    """Returns the number of tokens and of rows."""
    rows = opening = first = 0
    tokens[0], size = BOS, 1
    closing = size  # Where the sentence ends if only `</s>` follows.
    for i in range(len(ids)):
        word = ids[i]
        if word >= SENTENCE_END or (word == BOS and size > closing):
            if keep_empty or closing > opening + 1:
                tokens[closing], origins[closing], opening = EOS, i, closing + 1
                tokens[opening] = BOS
            size = closing = opening + 1
            if word == ROW_END:
                row_ends[rows] = opening
                rows += 1
            first = i + 1
            continue
        if word == BOS and i == first:
            first += 1
            continue
        tokens[np.uint64(size)], origins[np.uint64(size)] = word if word > EOS else UNK, i
        size += 1
        if word != EOS:
            closing = size
    return opening, rows


@kernel
def _frame(
    ids: U32, keep_empty: bool, tokens: Out[U32], origins: Out[U32], row_ends: Out[U32]
) -> tuple[int, int]:
    return frame(ids, keep_empty, tokens, origins, row_ends)


@routine
def frame_context(ids: U32, word: int, tokens: U32, origins: U32, row_ends: U32) -> tuple[int, int]:
    """Frames one row as the history of a word, and puts the word last. Returns their bounds.

    A history whose sentence has ended goes on with a new one, unless the word is the `</s>` that it
    lacks. It opens with `<s>` only if the row does.
    """
    size, _ = frame(ids, True, tokens, origins, row_ends)
    last = ids[len(ids) - 2] if len(ids) > 1 else ROW_END
    if last == EOS:
        size += 2
    elif last == SENTENCE_END and word == EOS:
        size -= 2
    tokens[size - 1] = word
    return 0 if ids[0] == BOS else min(1, size - 1), size
