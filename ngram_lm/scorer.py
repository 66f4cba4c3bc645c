"""Scores text by the chain rule in log space: a probability for each token, and their sums."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ngram_lm.arrays.limits import MAX_ORDER
from ngram_lm.errors import warn
from ngram_lm.kernels import F64, I64, U32, Bools, Out, kernel
from ngram_lm.querying.matching import LIST_CELLS, NO_WORD, match_sentences
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.passage import Passage
from ngram_lm.reading.reader import Sentence, batches
from ngram_lm.storage.nglm import Image
from ngram_lm.tasks.caching import cached_property
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.spans import Spans
from ngram_lm.tokenizing.tokenizer import Tokenizer
from ngram_lm.trie.tables import Tables

_STEP = 1 << 20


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

    def with_unk_share(self, log10_share: float) -> "Scored":
        """As scored over a larger vocabulary, where an unknown word gets a share of `<unk>`."""
        return replace(
            self, log10_probs=self.log10_probs + log10_share * (self.framed.tokens == UNK)
        )


@dataclass(frozen=True)
class Scorer:
    """A model, and the settings with which it reads text."""

    image: Image
    tokenizer: Tokenizer
    keep_empty: bool = False
    bos: bool = True
    eos: bool = True

    @property
    def tables(self) -> Tables:
        return replace(self.image.tables, tokenizer=self.tokenizer)

    def reading(self, options: TextOptions, bos: bool = True, eos: bool = True) -> "Scorer":
        tokenizer = options.applied_to(self.tokenizer)
        return Scorer(self.image, tokenizer, options.keep_empty_lines, bos, eos)

    def __call__(self, passage: Passage) -> Scored:
        return self.score(passage.spans(self.tokenizer))

    def score(self, spans: Spans) -> Scored:
        framed = Framed.of(self.image.tables.vocabulary.ids(spans), bool(self.keep_empty))
        scores = _score_ids(self.image, framed.tokens, NO_WORD if self.bos else BOS)
        return Scored(spans, framed, *scores, bool(self.eos))


def score_sentences(scorer: Scorer, sentences: Iterable[Sentence], workspace: Workspace) -> F64:
    def score(passage: Passage) -> tuple[F64, int, int]:
        totals = scorer(passage).totals()
        return totals.log10_prob, totals.oov.sum(), totals.words.sum()

    results = workspace.stream(score, batches(sentences), "scoring")
    scores, oov, words = zip((np.empty(0), 0, 0), *results)
    warn_if_mostly_unknown(sum(oov), sum(words))
    return np.concatenate(scores)


def _score_ids(image: Image, tokens: U32, mute: int) -> tuple[F64, U32]:
    """Each token's log10 probability and matched order. `matching.match` explains the rest."""
    log10_probs, orders = np.empty(len(tokens)), np.empty(len(tokens), np.uint32)
    lists = np.empty(LIST_CELLS, np.int64)
    # Steps let Ctrl-C through on a huge line. They overlap as the kernel's own tiles do.
    for end in range(len(tokens), 0, -_STEP):
        span = slice(max(end - _STEP - MAX_ORDER, 0), end)
        results = log10_probs[span], orders[span]
        match_sentences(image.cells, image.layout, tokens[span], mute, *results, lists)
    return log10_probs, orders


def warn_if_mostly_unknown(oov: int, words: int) -> None:
    if 2 * oov > words:
        warn(
            f"{oov / words:.0%} of the words are out of vocabulary (OOV), so figures say little;"
            " the text may need the model's text options (--lowercase, --tokenizer words, or"
            " --tokenizer chars for Chinese and Japanese)"
        )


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
