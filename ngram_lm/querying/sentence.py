"""Scores one sentence in one call: the steps of a batch, on borrowed scratch memory.

The text is one tokenised row, with the ENDING.
"""

import math
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.kernels import F64, I64, U8, U32, U64, Out, bound, brief_kernel, routine
from ngram_lm.kernels.instructions import borrow, give_back, store64
from ngram_lm.querying.matching import LIST_CELLS, NO_WORD, match
from ngram_lm.storage.nglm import Image
from ngram_lm.text.framing import frame
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK, find_ids
from ngram_lm.text.spans import LF, copy_text, make_keys, split

BITS_PER_LOG10 = math.log2(10)
CELLS_TO_READ = 5  # Of scratch memory, for each byte of the text.

_CELLS_TO_SCORE = CELLS_TO_READ + 11  # An even number, which keeps eight-byte items aligned.
_TERM_BYTES = 24  # For each byte of the text, which may be a whole empty sentence.
_EOS_LINE = int.from_bytes(b"</s>\n", "little")
_NO_TERMS = np.empty(0, np.uint8)


class TokenScore(NamedTuple):
    token: str
    log10_prob: float
    surprisal: float  # In bits.
    order: int  # Of the n-gram that matched.
    oov: bool


class Rules(NamedTuple):
    keep_empty: bool = True
    verbatim: bool = False  # As in KenLM: markers are ordinary words, and line breaks are spaces.
    floor: float = -math.inf  # For a listed log10 probability.
    unk_penalty: float = 0.0


class RowScorer:
    def __init__(self, image: Image, rules: Rules) -> None:
        words = image.tables.vocabulary
        model = image.cells, image.layout, words.table, words.spelling, np.array(rules, np.float64)
        self.total = bound(_score_row, *model, _NO_TERMS)  # Takes the text, `bos` and `eos`.
        self._score = bound(_score_row, *model)

    def columns(self, text: bytes, bos: bool, eos: bool) -> tuple[Any, ...]:
        """The fields of each token's `TokenScore`. An unknown word is shown as it was written."""
        terms = np.empty(_TERM_BYTES * len(text) + 16, np.uint8)
        self._score(terms, text, bos, eos)
        count, end = (view := terms.data)[-16:].cast("q")
        tokens = str(view[18 * count : end], "utf-8", "replace").split("\n")
        floats = view[: 16 * count].cast("d").tolist()
        orders, oov = view[16 * count : 17 * count], view[17 * count : 18 * count].cast("?")
        return tokens, floats[:count], floats[count:], orders, oov

    def token_scores(self, text: bytes, bos: bool, eos: bool) -> list[TokenScore]:
        # Several times quicker than calling the class.
        return list(map(tuple.__new__, repeat(TokenScore), zip(*self.columns(text, bos, eos))))


@routine
def read_ids(table: U64, spelling: U8, text: bytes, scratch: U32) -> tuple[U32, U32, U32]:
    """The id, the start and the end of each token."""
    room = len(text)
    starts, ends = scratch[2 * room : 3 * room], scratch[3 * room : 4 * room]
    count = split(text, starts, ends)
    keys, ids = scratch[: 2 * count].view(np.uint64), scratch[4 * room : 4 * room + count]
    make_keys(text, starts, ends, keys)
    find_ids(table, spelling, text, starts, ends, keys, ids)
    return ids, starts, ends


@routine
def _frame_verbatim(ids: U32, bos: bool, eos: bool, tokens: U32, origins: U32) -> int:
    tokens[0], size = BOS, int(bos)
    for i in range(len(ids)):
        tokens[size], origins[size] = ids[i], i
        size += ids[i] < SENTENCE_END
    tokens[size], origins[size] = EOS, len(ids) - 1
    return size + eos


@brief_kernel
def _score_row(
    cells: U32,
    layout: I64,
    table: U64,
    spelling: U8,
    rules: F64,
    terms: Out[U8],
    text: bytes,
    bos: bool,
    eos: bool,
) -> float:
    """Returns the sum, and writes its terms if there is room for them."""
    keep_empty, verbatim, floor, unk_penalty = rules[0] != 0, rules[1] != 0, rules[2], rules[3]
    room = len(text)
    scratch = borrow(_CELLS_TO_SCORE * room + 2 * LIST_CELLS)
    log10_probs, orders = scratch[: 4 * room].view(np.float64), scratch[4 * room : 6 * room]
    tokens, origins = scratch[6 * room : 8 * room], scratch[8 * room : 10 * room]
    ids, starts, ends = read_ids(table, spelling, text, scratch[10 * room :])
    if verbatim:
        size, stop, mute = _frame_verbatim(ids, bos, eos, tokens, origins), NO_WORD, NO_WORD
    else:
        size, _ = frame(ids, keep_empty, tokens, origins, orders)
        stop, mute = EOS, NO_WORD if bos else BOS
    entries = scratch[-2 * LIST_CELLS :].view(np.int64)
    match(cells, layout, tokens[:size], stop, mute, floor, log10_probs, orders, entries)

    total, count = 0.0, 0
    for i in range(int(verbatim and bos), size):
        word = tokens[i]
        if verbatim or (word != BOS and (eos or word != EOS)):
            log10_probs[count] = log10_probs[i] + (unk_penalty if word == UNK else 0.0)
            tokens[count], orders[count], origins[count] = word, orders[i], origins[i]
            total += log10_probs[count]
            count += 1
    if len(terms):
        end = _spell(text, starts, ends, tokens[:count], origins, terms, 18 * count)
        _write_terms(tokens[:count], log10_probs, orders, terms)
        store64(terms, len(terms) - 16, count)
        store64(terms, len(terms) - 8, end)
    give_back(scratch)
    return total


@routine
def _write_terms(tokens: U32, log10_probs: F64, orders: U32, terms: U8) -> None:
    """A column each: log10 probabilities, surprisals, orders and OOV flags."""
    count = len(tokens)
    floats = terms[: 16 * count].view(np.float64)
    for i in range(count):
        floats[i], floats[count + i] = log10_probs[i], 0 - log10_probs[i] * BITS_PER_LOG10
        terms[16 * count + i], terms[17 * count + i] = orders[i], tokens[i] == UNK


@routine
def _spell(
    text: bytes, starts: U32, ends: U32, tokens: U32, origins: U32, terms: U8, position: int
) -> int:
    """A line for each token. Returns the position after them."""
    for i in range(len(tokens)):
        if tokens[i] == EOS:
            store64(terms, position, _EOS_LINE)
            position += 5
        else:
            position = copy_text(text, starts[origins[i]], ends[origins[i]], terms, position) + 1
            terms[position - 1] = LF
    return position
