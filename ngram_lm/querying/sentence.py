"""Scores one sentence in one call: the steps of a batch, on borrowed scratch memory.

The text is one tokenised row, with the ENDING.
"""

import math
from itertools import repeat
from typing import NamedTuple

import numpy as np

from ngram_lm.kernels import F64, U8, U32, Bools, Out, bound, brief_kernel, routine
from ngram_lm.kernels.instructions import borrow, give_back, store64
from ngram_lm.querying.matching import NO_WORD, Matches, Rules, match
from ngram_lm.storage.base import Storage
from ngram_lm.storage.lookups import Lookups
from ngram_lm.text.framing import frame
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END, UNK
from ngram_lm.text.spans import LF, copy_text, make_keys, split

BITS_PER_LOG10 = math.log2(10)
CELLS_TO_READ = 5  # Of scratch memory, for each byte of the text.

_CELLS_TO_SCORE = CELLS_TO_READ + 10
_EOS_LINE = int.from_bytes(b"</s>\n", "little")


class TokenScore(NamedTuple):
    token: str
    log10_prob: float
    surprisal: float  # In bits.
    order: int  # Of the n-gram that matched.
    oov: bool


class Conventions(NamedTuple):
    has_eos: bool
    verbatim: bool = False  # As in KenLM: markers are ordinary words, and line breaks are spaces.
    floor: float = -math.inf  # For a listed log10 probability or back-off weight.
    unk_penalty: float = 0.0


class Words(NamedTuple):
    ids: U32
    starts: U32
    ends: U32


class Terms(NamedTuple):
    log10_probs: Out[F64]
    surprisals: Out[F64]
    orders: Out[U8]
    oov: Out[Bools]
    spelling: Out[U8]


class SentenceScorer:
    def __init__(self, storage: Storage, conventions: Conventions) -> None:
        self.total = bound(_total, storage.lookups, conventions)  # Takes text, `bos` and `eos`.
        self._terms = bound(_terms, storage.lookups, conventions)

    def token_scores(self, text: bytes, bos: bool, eos: bool) -> list[TokenScore]:
        room = len(text)
        flags = np.empty(room, np.uint8), np.empty(room, np.bool_)
        terms = Terms(np.empty(room), np.empty(room), *flags, np.empty(5 * room, np.uint8))
        count, end = self._terms(text, bos, eos, terms)
        tokens = terms.spelling[:end].tobytes().decode(errors="replace").split("\n")
        columns = (column[:count].tolist() for column in terms[:-1])
        return list(map(tuple.__new__, repeat(TokenScore), zip(tokens, *columns)))


@routine
def read_words(lookups: Lookups, text: bytes, scratch: U32) -> Words:
    room = len(text)
    starts, ends = scratch[2 * room : 3 * room], scratch[3 * room : 4 * room]
    count = split(text, starts, ends)
    keys, ids = scratch[: 2 * count].view(np.uint64), scratch[4 * room : 4 * room + count]
    make_keys(text, starts, ends, keys)
    lookups.find_words(text, starts, ends, keys, ids)
    return Words(ids, starts, ends)


@routine
def _frame_verbatim(ids: U32, bos: bool, eos: bool, tokens: U32, origins: U32) -> int:
    tokens[0], size = BOS, int(bos)
    for i in range(len(ids)):
        tokens[size], origins[size] = ids[i], i
        size += ids[i] < SENTENCE_END
    tokens[size], origins[size] = EOS, len(ids) - 1
    return size + eos


@routine
def _score(
    lookups: Lookups, conventions: Conventions, text: bytes, bos: bool, eos: bool, scratch: U32
) -> tuple[Matches, Words, U32]:
    """The predicted tokens alone; and the words, with the one that each token came from."""
    room, verbatim, eos = len(text), conventions.verbatim, eos & conventions.has_eos
    log10_probs, orders = scratch[: 4 * room].view(np.float64), scratch[4 * room : 6 * room]
    tokens, origins = scratch[6 * room : 8 * room], scratch[8 * room : 10 * room]
    words = read_words(lookups, text, scratch[10 * room :])
    if verbatim:
        size = _frame_verbatim(words.ids, bos, eos, tokens, origins)
        rules = Rules(NO_WORD, NO_WORD, conventions.floor)
    else:
        size, _ = frame(words.ids, True, tokens, origins, orders)
        rules = Rules(EOS, NO_WORD if bos else BOS, conventions.floor)
    match(lookups, rules, Matches(tokens[:size], log10_probs, orders))
    count = 0
    for i in range(int(verbatim and bos), size):
        word = tokens[i]
        if verbatim or (word != BOS and (eos or word != EOS)):
            log10_probs[count] = log10_probs[i] + (conventions.unk_penalty if word == UNK else 0.0)
            tokens[count], orders[count], origins[count] = word, orders[i], origins[i]
            count += 1
    return Matches(tokens[:count], log10_probs[:count], orders), words, origins


@brief_kernel
def _total(lookups: Lookups, conventions: Conventions, text: bytes, bos: bool, eos: bool) -> float:
    scratch, total = borrow(_CELLS_TO_SCORE * len(text)), 0.0
    for log10_prob in _score(lookups, conventions, text, bos, eos, scratch)[0].log10_probs:
        total += log10_prob
    give_back(scratch)
    return total


@brief_kernel
def _terms(
    lookups: Lookups, conventions: Conventions, text: bytes, bos: bool, eos: bool, terms: Terms
) -> tuple[int, int]:
    scratch, end = borrow(_CELLS_TO_SCORE * len(text)), 0
    matches, words, origins = _score(lookups, conventions, text, bos, eos, scratch)
    for i, token in enumerate(matches.tokens):
        terms.log10_probs[i] = matches.log10_probs[i]
        terms.surprisals[i] = 0 - matches.log10_probs[i] * BITS_PER_LOG10
        terms.orders[i], terms.oov[i] = matches.orders[i], token == UNK
        if token == EOS:
            store64(terms.spelling, end, _EOS_LINE)
            end += 5
        else:
            word = origins[i]
            end = copy_text(text, words.starts[word], words.ends[word], terms.spelling, end) + 1
            terms.spelling[end - 1] = LF
    give_back(scratch)
    return len(matches.tokens), end
