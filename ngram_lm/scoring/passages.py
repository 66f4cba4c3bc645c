"""Scorers of passages. One applies the back-off rule, and others wrap a scorer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.kernels import F64, I64, U32, U64, Bools, Out, kernel
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.matching import match_sentences
from ngram_lm.scoring.sentence import BITS_PER_LOG10, TokenScore
from ngram_lm.scoring.unknown_words import warn_of_missing_options
from ngram_lm.storage.base import Storage
from ngram_lm.storage.lookups import Lookups
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_Result = TypeVar("_Result")


class Totals(NamedTuple):
    """Sums over each row or sentence."""

    log10_prob: F64
    known_log10_prob: F64  # Without the OOV words.
    tokens: I64
    words: I64
    oov: I64
    zeros: I64

    @property
    def log10_perplexity(self) -> F64:
        """NaN where there are no tokens."""
        with np.errstate(invalid="ignore"):
            return -self.log10_prob / self.tokens

    @property
    def perplexity(self) -> F64:
        with np.errstate(over="ignore"):
            return 10**self.log10_perplexity

    def columns(self) -> dict[str, NDArray[Any]]:
        """The figures that users get for each line or document. One with no tokens has NaN."""
        return {
            "log10_prob": np.where(self.tokens, self.log10_prob, np.nan),
            "tokens": self.tokens,
            "oov": self.oov,
            "perplexity": self.perplexity,
        }


@dataclass(frozen=True)
class Scored:
    """`log10_probs` and `orders` run beside `framed.tokens`, which include each `<s>`."""

    spans: Spans
    framed: Framed
    log10_probs: F64
    orders: U32
    eos: bool

    @cached_property
    def predicted(self) -> Bools:
        return (self.framed.tokens != BOS) & (self.eos | (self.framed.tokens != EOS))

    def totals(self, ends: U32 | None = None) -> Totals:
        """By row, or else by the runs of tokens that end at `ends`."""
        ends = self.framed.row_ends if ends is None else ends
        sums, counts = np.empty((len(ends), 2)), np.empty((len(ends), 4), np.int64)
        _add_up(self.framed.tokens, self.log10_probs, ends, self.eos, sums.ravel(), counts.ravel())
        return Totals(*sums.T, *counts.T)

    def token_scores(self) -> list[list[TokenScore]]:
        """For each row, its predicted tokens. An unknown word is shown as it was written."""
        chosen = np.flatnonzero(self.predicted)
        columns = self.framed.tokens, self.framed.origins, self.log10_probs, self.orders
        scores = [
            TokenScore(
                "</s>" if token == EOS else self.spans.token(origin),
                log10_prob,
                0 - log10_prob * BITS_PER_LOG10,
                order,
                token == UNK,
            )
            for token, origin, log10_prob, order in zip(*(x[chosen].tolist() for x in columns))
        ]
        ends = np.searchsorted(chosen, self.framed.row_ends).tolist()
        return [scores[start:end] for start, end in pairwise([0, *ends])]

    def with_oov_costs(self, log10_costs: float | F64) -> "Scored":
        """With a log10 probability added to all unknown words, or one for each of them."""
        log10_probs = self.log10_probs.copy()
        log10_probs[self.framed.tokens == UNK] += log10_costs
        return replace(self, log10_probs=log10_probs)


class Settings(NamedTuple):
    """How a scorer reads text."""

    tokenizer: Tokenizer
    keep_empty: bool = False
    bos: bool = True
    eos: bool = True
    spell_oov: bool = False
    log10_zero: float = -math.inf  # What a token of probability 0 gets.


@dataclass(frozen=True)
class Scorer(ABC):
    storage: Storage
    settings: Settings

    def __call__(self, passage: Passage) -> Scored:
        return self.score(passage.spans(self.settings.tokenizer))

    @abstractmethod
    def score(self, spans: Spans) -> Scored:
        """Each row by itself. Threads may call this in any order."""

    def stream(
        self,
        task: Callable[[Passage, Scored], _Result],
        passages: Iterable[Passage],
        workspace: Workspace,
    ) -> Iterator[_Result]:
        """Score a text's passages, and apply a task to each on the threads.

        A scorer that remembers the document so far overrides this, since it needs them in order.
        """
        return workspace.stream(lambda passage: task(passage, self(passage)), passages, "scoring")


@dataclass(frozen=True)
class BackoffScorer(Scorer):
    _has_judged: list[bool] = field(default_factory=list)

    def score(self, spans: Spans) -> Scored:
        with self.storage.unchanged():
            lookups, settings = self.storage.lookups, self.settings
            framed = Framed.of(word_ids(lookups, spans), settings.keep_empty)
            _, log10_probs, orders = match_sentences(lookups, framed.tokens, settings.bos)
            if not self._has_judged:
                self._has_judged.append(True)
                ids_of = partial(word_ids, lookups)
                warn_of_missing_options(spans, framed, settings.tokenizer, ids_of)
        if settings.log10_zero > -math.inf:
            log10_probs[log10_probs == -math.inf] = settings.log10_zero
        return Scored(spans, framed, log10_probs, orders, settings.eos)


def word_ids(lookups: Lookups, spans: Spans) -> U32:
    ids = np.empty(len(spans), np.uint32)
    _find_words(lookups, spans.text, spans.starts, spans.ends, spans.keys, ids)
    return ids


@kernel
def _find_words(
    lookups: Lookups, text: bytes, starts: U32, ends: U32, keys: U64, ids: Out[U32]
) -> None:
    lookups.find_words(text, starts, ends, keys, ids)


@kernel
def _add_up(
    tokens: U32, log10_probs: F64, ends: U32, eos: bool, sums: Out[F64], counts: Out[I64]
) -> None:
    start = 0
    for row in range(len(ends)):
        total = known = 0.0
        predicted = words = oov = zeros = 0
        for i in range(start, ends[row]):
            token = tokens[np.uint64(i)]
            is_predicted = (token != BOS) & (eos | (token != EOS))
            log10_prob = log10_probs[np.uint64(i)] if is_predicted else 0.0
            total += log10_prob
            known += 0.0 if token == UNK else log10_prob
            predicted += is_predicted
            words += (token != BOS) & (token != EOS)
            oov += token == UNK
            zeros += log10_prob == -math.inf
        sums[2 * row], sums[2 * row + 1] = total, known
        counts[4 * row], counts[4 * row + 1] = predicted, words
        counts[4 * row + 2], counts[4 * row + 3] = oov, zeros
        start = ends[row]
