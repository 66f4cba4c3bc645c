"""Splits each probability into parts that are cheap to store.

What an n-gram adds is u(hw) = p(w|h) - b(h) p(w|h'). A context's smallest u is its scale, and each
follower has a ratio to that, which for a count-based method is mostly 1. In a normalised model the
u of a context add up to 1 - b(h), so the scale is stored as a multiple of their mean.

Where some u is negative, or where it takes fewer bits, p(w|h) itself takes the place of u.

Pruning by entropy raises b(h) and keeps p(w|h), so every u of a context becomes different. A
correction to b(h) then gives back the weight with which the probabilities were estimated.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.exchange import gather
from ngram_lm.runtime.arrays.groups import group
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.arrays.logarithms import from_log10, log10_of
from ngram_lm.runtime.kernels import F32, F64, U8, U32, Out, kernel
from ngram_lm.runtime.tasks.columns import Column, dense
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.compact.codebooks import Codebook
from ngram_lm.storage.compact.records import log10_complement
from ngram_lm.storage.compact.shapes import (
    ADDED,
    BY_WORD,
    CORRECTION_BITS,
    CORRECTION_STEP,
    DIRECT,
)
from ngram_lm.storage.trie.level import ABSENT, Run
from ngram_lm.storage.trie.tables import TableLevel

_NOISE = 2e-6  # Two stored logarithms that are this close stand for the same probability.
_FEWEST_CORRECTED = 6  # Followers. With fewer, a correction costs more bits than it saves.


class Factoring(NamedTuple):
    form: int  # Of the contexts that allow it.
    corrects: bool = False


class Factors(NamedTuple):
    """Of a run. Scales and ratios are logarithms."""

    forms: U8  # For each context, like the next three.
    backoff_codes: U32
    corrections: U32
    scales: F32
    keys: U32  # For each n-gram.
    ratios: F32


@dataclass(frozen=True)
class LinkedLevel:
    """A level, with what it needs from the order below."""

    level: TableLevel
    suffixes: Column
    lower: Column  # For each n-gram, log10 p(w|h').
    lower_starts: Column  # For each context, the first follower of h'.

    @classmethod
    def of(
        cls, below: TableLevel, level: TableLevel, links: list[Column], workspace: Workspace
    ) -> "LinkedLevel":
        """`links` has the suffixes of the two levels. A unigram's is 0."""
        lower = gather(below.log10_probs, links[1], workspace)
        return cls(level, links[1], lower, gather(below.starts, links[0], workspace))

    def factors(self, run: Run, backoffs: Codebook, factoring: Factoring) -> Factors:
        starts, suffixes = self.level.starts_in(run.contexts), dense(self.suffixes, run.ngrams)
        log10_probs = dense(self.level.log10_probs, run.ngrams)
        log10_backoffs = dense(self.level.log10_backoffs, run.contexts)
        forms, keys = np.full(len(starts) - 1, factoring.form, np.uint8), suffixes.copy()
        _rank(starts, dense(self.lower_starts, run.contexts), keys)
        if ABSENT in suffixes:
            _key_by_word(starts, suffixes, dense(self.level.words, run.ngrams), forms, keys)
        values, corrections = log10_probs, np.zeros(len(forms), np.float32)
        if factoring.form == ADDED:
            shares = np.empty(len(keys))
            lower = dense(self.lower, run.ngrams)
            if factoring.corrects:
                corrections = _corrections(starts, log10_probs, lower, log10_backoffs)
            weights = log10_backoffs + corrections
            _backed_off_shares(starts, log10_probs, lower, weights, forms, shares)
            values = log10_probs + log10_of(1 - from_log10(shares))
        codes = backoffs.codes(log10_backoffs)
        rests = take(log10_complement(backoffs.values), codes) * (forms == ADDED)
        means = rests - log10_of(np.maximum(np.diff(starts), 1))
        steps = (np.rint(corrections / -CORRECTION_STEP) * (forms == ADDED)).astype(np.uint32)
        factors = Factors(forms, codes, steps, np.empty_like(means), keys, np.empty_like(values))
        _split(starts, values, means, factors.scales, factors.ratios)
        return factors


@kernel
def _rank(starts: U32, lower_starts: U32, suffixes: Out[U32]) -> None:
    """Turn each suffix into its rank among the followers of h'."""
    for context in range(len(lower_starts)):
        for i in group(starts, context):
            suffixes[i] -= lower_starts[context]


@kernel
def _key_by_word(starts: U32, suffixes: U32, words: U32, forms: Out[U8], keys: Out[U32]) -> None:
    for context in range(len(forms)):
        for i in group(starts, context):
            if suffixes[i] == ABSENT:
                forms[context] = BY_WORD
        if forms[context] == BY_WORD:
            for i in group(starts, context):
                keys[i] = words[i]


def _corrections(starts: U32, log10_probs: F32, lower: F32, log10_backoffs: F32) -> F32:
    """Logarithms, which are 0 where none is found that fits a record."""
    slopes = np.full(len(log10_backoffs), np.inf)
    _find_slopes(starts, from_log10(log10_probs), from_log10(lower), slopes)
    with np.errstate(invalid="ignore"):
        found = log10_of(slopes) - log10_backoffs
    fits = (found < 0) & (found > CORRECTION_STEP * (1 - 2**CORRECTION_BITS))
    return np.where(fits, found, np.float32(0))


@kernel
def _find_slopes(starts: U32, probs: F64, lower: F64, slopes: Out[F64]) -> None:
    """Against p(w|h'), the p(w|h) of followers with one count lie on a line with the old weight as
    its slope. The least likely follower is mostly on the lowest line, so none lies below that.
    """
    for context in range(len(slopes)):
        if starts[context + 1] - starts[context] >= _FEWEST_CORRECTED:
            least = np.uint64(starts[context] - starts[0])
            for i in group(starts, context):
                least = np.uint64(i) if probs[i] < probs[least] else least
            for i in group(starts, context):
                if lower[i] > lower[least]:  # The noise must not win where the two are close.
                    rise = probs[i] * (1 + _NOISE) - probs[least]
                    slopes[context] = min(slopes[context], rise / (lower[i] - lower[least]))


@kernel
def _backed_off_shares(
    starts: U32, log10_probs: F32, lower: F32, log10_backoffs: F32, forms: Out[U8], shares: Out[F64]
) -> None:
    """log10 of b(h) p(w|h') / p(w|h). A context where that is above 0 or undefined is direct."""
    for context in range(len(forms)):
        is_added = forms[context] == ADDED
        for i in group(starts, context):
            share = np.float64(log10_backoffs[context]) + lower[i] - log10_probs[i]
            is_added &= share < _NOISE
            shares[i] = share if share < -_NOISE else 0.0
        if not is_added:
            forms[context] = max(forms[context], DIRECT)
            for i in group(starts, context):
                shares[i] = -np.inf


@kernel
def _split(starts: U32, values: F32, means: F32, scales: Out[F32], ratios: Out[F32]) -> None:
    for context in range(len(scales)):
        least = np.float32(np.inf)
        for i in group(starts, context):
            least = min(least, values[i] if values[i] > -np.inf else least)
        least = least if least < np.inf else means[context]
        scales[context] = least - means[context]
        for i in group(starts, context):
            ratios[i] = values[i] - least
