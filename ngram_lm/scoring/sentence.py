"""Scores one sentence in one call: the steps of a batch, on slices of a single scratch array.

The text has the ENDING, and the scratch array has SCRATCH_A_BYTE cells for each of its bytes.
"""

import math

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U8, U32, U64, Out, kernel, routine
from ngram_lm.scoring.matching import LIST_CELLS, NO_WORD, match
from ngram_lm.text.framing import frame
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK, find_ids
from ngram_lm.text.spans import PADDING, make_keys, split

ENDING = b"\n" + PADDING
SCRATCH_A_BYTE = 20


@routine
def _ids(table: U64, spelling: U8, text: bytes, scratch: U32) -> U32:
    room = len(text)
    starts, ends = scratch[:room], scratch[room : 2 * room]
    count = split(text, starts, ends)
    keys = scratch[2 * room : 2 * (room + count)].view(np.uint64)
    make_keys(text, starts, ends, keys)
    ids = scratch[4 * room : 4 * room + count]
    find_ids(table, spelling, text, starts, ends, keys, ids)
    return ids


@routine
def _log10_probs(
    cells: U32, layout: I64, tokens: U32, stop: int, mute: int, floor: float, scratch: U32
) -> F64:
    """The tokens lie in the last tenth of the scratch array, which this leaves alone."""
    size = len(tokens)
    log10_probs, orders = scratch[: 2 * size].view(np.float64), scratch[2 * size : 3 * size]
    match(
        cells,
        layout,
        tokens,
        stop,
        mute,
        floor,
        log10_probs,
        orders,
        scratch[3 * size : (3 + LIST_CELLS) * size],
    )
    return log10_probs


@kernel
def score_sentence(
    cells: U32,
    layout: I64,
    table: U64,
    spelling: U8,
    text: bytes,
    bos: bool,
    eos: bool,
    scratch: Out[U32],
) -> float:
    ids, tokens = _ids(table, spelling, text, scratch), scratch[18 * len(text) :]
    size, _ = frame(ids, True, tokens, scratch, scratch)  # Origins and row ends are not needed.
    mute = NO_WORD if bos else BOS
    log10_probs = _log10_probs(cells, layout, tokens[:size], EOS, mute, -math.inf, scratch)
    total = 0.0
    for i in range(size):
        if tokens[i] != BOS and (eos or tokens[i] != EOS):
            total += log10_probs[i]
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
    tokens, size = scratch[18 * len(text) :], int(bos)
    tokens[0] = BOS
    for word in _ids(table, spelling, text, scratch):
        tokens[size] = word
        size += word < SENTENCE_END
    tokens[size] = EOS
    size += eos
    log10_probs = _log10_probs(cells, layout, tokens[:size], NO_WORD, NO_WORD, floor, scratch)
    total = 0.0
    for i in range(int(bos), size):
        total += log10_probs[i] + (unk_penalty if tokens[i] == UNK else 0.0)
    return total
