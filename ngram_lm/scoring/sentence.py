"""Scores one sentence in one call: the steps of a batch, on slices of a single scratch array.

The text has the ENDING, and the scratch array has SCRATCH_A_BYTE cells for each of its bytes.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ngram_lm.formats.nglm import Image
from ngram_lm.runtime.kernels import F64, I64, U8, U32, U64, Out, bound, kernel, routine
from ngram_lm.scoring.matching import LIST_CELLS, NO_WORD, match
from ngram_lm.text.framing import frame
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK, find_ids
from ngram_lm.text.spans import PADDING, make_keys, split

BITS_PER_LOG10 = math.log2(10)
ENDING = b"\n" + PADDING
SCRATCH_A_BYTE = 26


class TokenScore(NamedTuple):
    token: str
    log10_prob: float
    surprisal: float  # In bits.
    order: int  # Of the n-gram that matched.
    oov: bool


class RowScorer:
    """Takes one row of tokenised text, with its LF."""

    def __init__(self, image: Image) -> None:
        words = image.tables.vocabulary
        self.run = bound(_score_row, image.cells, image.layout, words.table, words.spelling)

    def token_scores(self, row: bytes, bos: bool, eos: bool, keep_empty: bool) -> list[TokenScore]:
        """An unknown word is shown as it was written."""
        scratch = np.empty(SCRATCH_A_BYTE * (len(row) + len(PADDING)), np.uint32)
        self.run(row + PADDING, bos, eos, keep_empty, scratch)
        start, count = scratch[-2:].tolist()
        log10_probs = scratch[: 2 * count].view(np.float64)
        notes = scratch[start : start + 3 * count].tolist()
        written = b" ".join(row.replace(b"\0", b" ").replace(b"\r", b" </s> ").split())
        tokens = [*written.decode().split(" "), "</s>"] if written else ["</s>"]
        surprisals = (0 - log10_probs * BITS_PER_LOG10).tolist()
        columns = map(tokens.__getitem__, notes[::3]), log10_probs.tolist(), surprisals
        return list(map(_new_token_score, zip(*columns, notes[1::3], map(bool, notes[2::3]))))


_new_token_score = partial(tuple.__new__, TokenScore)  # Several times quicker than the class.


@routine
def _read(table: U64, spelling: U8, text: bytes, scratch: U32) -> int:
    """Leave the tokens' ids at the start of the scratch array, and return their number."""
    room = len(text)
    starts, ends = scratch[room : 2 * room], scratch[2 * room : 3 * room]
    count = split(text, starts, ends)
    keys = scratch[4 * room : 4 * room + 2 * count].view(np.uint64)
    make_keys(text, starts, ends, keys)
    find_ids(table, spelling, text, starts, ends, keys, scratch)
    return count


@routine
def _score(
    cells: U32,
    layout: I64,
    tokens: U32,
    stop: int,
    mute: int,
    floor: float,
    log10_probs: F64,
    scratch: U32,
) -> None:
    """`log10_probs` lies at the start of the scratch array, and the tokens near its end."""
    size = len(tokens)
    orders, lists = scratch[2 * size : 3 * size], scratch[3 * size : (3 + LIST_CELLS) * size]
    match(cells, layout, tokens, stop, mute, floor, log10_probs, orders, lists)


@kernel
def _score_row(
    cells: U32,
    layout: I64,
    table: U64,
    spelling: U8,
    text: bytes,
    bos: bool,
    eos: bool,
    keep_empty: bool,
    scratch: Out[U32],
) -> float:
    """Returns the sum. Its terms stay in the scratch array, for `token_scores`."""
    room = len(text)
    ids, tokens = scratch[: _read(table, spelling, text, scratch)], scratch[-2 * room :]
    origins = scratch[-4 * room :]
    size, _ = frame(ids, keep_empty, tokens, origins, scratch[room:])
    log10_probs, mute = scratch[: 2 * size].view(np.float64), NO_WORD if bos else BOS
    _score(cells, layout, tokens[:size], EOS, mute, -math.inf, log10_probs, scratch)
    total, count, notes = 0.0, 0, scratch[3 * size :]
    for i in range(size):
        if tokens[i] != BOS and (eos or tokens[i] != EOS):
            total += log10_probs[i]
            log10_probs[count], notes[3 * count] = log10_probs[i], origins[i]
            notes[3 * count + 1], notes[3 * count + 2] = scratch[2 * size + i], tokens[i] == UNK
            count += 1
    scratch[-2], scratch[-1] = 3 * size, count
    return total


@kernel
def score_verbatim(
    cells: U32,
    layout: I64,
    table: U64,
    spelling: U8,
    floor: float,
    unk_penalty: float,
    text: bytes,
    bos: bool,
    eos: bool,
    scratch: Out[U32],
) -> float:
    """By KenLM's rules: markers in the text are ordinary words, and line breaks are spaces."""
    tokens, size = scratch[-2 * len(text) :], int(bos)
    tokens[0] = BOS
    for word in scratch[: _read(table, spelling, text, scratch)]:
        tokens[size] = word
        size += word < SENTENCE_END
    tokens[size] = EOS
    size += eos
    log10_probs = scratch[: 2 * size].view(np.float64)
    _score(cells, layout, tokens[:size], NO_WORD, NO_WORD, floor, log10_probs, scratch)
    total = 0.0
    for i in range(int(bos), size):
        total += log10_probs[i] + (unk_penalty if tokens[i] == UNK else 0.0)
    return total
