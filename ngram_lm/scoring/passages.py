"""Scores passages of text with any model."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10
from ngram_lm.runtime.kernels import F64, I64, U32, Bools, Out, kernel
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.compiled import Rules, TokenRun, marks_of
from ngram_lm.scoring.kinds import language_model
from ngram_lm.scoring.sentence import TokenScore
from ngram_lm.scoring.spelling import spell_unknown_words, spelling_model
from ngram_lm.scoring.unknown_words import warn_of_missing_options
from ngram_lm.storage.base import Storage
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
    run: TokenRun  # The same tokens, after any history that a cache needs.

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


class Settings(NamedTuple):
    """How a scorer reads text."""

    tokenizer: Tokenizer
    keep_empty: bool = False
    bos: bool = True
    eos: bool = True
    spell_oov: bool = False
    log10_zero: float = -math.inf  # What a token of probability 0 gets.


class _Draft(NamedTuple):
    """A passage that is ready for the model."""

    spans: Spans
    framed: Framed
    run: TokenRun


class Scorer:
    def __init__(self, storage: Storage, settings: Settings) -> None:
        self.storage, self.settings, self.model = storage, settings, language_model(storage)
        self._has_judged = False  # Whether the text's options have been checked.
        self._spelling = spelling_model(storage) if settings.spell_oov else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self.storage, self.settings)

    def __call__(self, passage: Passage) -> Scored:
        return self.score(passage.spans(self.settings.tokenizer))

    def score(self, spans: Spans) -> Scored:
        """Each row by itself. Threads may call this in any order."""
        return self._finish(self._draft(spans, None))

    def stream(
        self,
        task: Callable[[Passage, Scored], _Result],
        passages: Iterable[Passage],
        workspace: Workspace,
    ) -> Iterator[_Result]:
        """Score a text's passages, and apply a task to each on the threads."""
        if not self.storage.has_cache:
            return workspace.stream(lambda each: task(each, self(each)), passages, "scoring")

        def begin(passage: Passage) -> tuple[Passage, _Draft]:
            spans = passage.spans(self.settings.tokenizer)
            return passage, self._draft(spans, passage.document_starts)

        jobs = _with_histories(workspace.stream(begin, passages), self.model.reach)
        return workspace.stream(lambda job: task(job[0], self._finish(job[1])), jobs, "scoring")

    def entropies(self, scored: Scored) -> F64:
        """In bits, of the distribution that each of `scored.framed.tokens` was drawn from."""
        with self.storage.unchanged():
            return self.model.entropies(scored.run)

    def add_spellings(self, spans: Spans, tokens: U32, origins: U32, log10_probs: F64) -> None:
        if self._spelling is not None:
            spell_unknown_words(self._spelling.compiled, spans, tokens, origins, log10_probs)

    def _draft(self, spans: Spans, document_rows: Sequence[int] | None) -> _Draft:
        """Without `document_rows`, each row is a document."""
        settings = self.settings
        with self.storage.unchanged():
            framed = Framed.of(self.model.word_ids(spans), settings.keep_empty)
            if not self._has_judged:
                self._has_judged = True
                warn_of_missing_options(spans, framed, settings.tokenizer, self.model.word_ids)
        run = TokenRun(framed.tokens, np.empty(0, np.uint8), 0, Rules.usual(settings.bos))
        if self.storage.has_cache:
            run = run._replace(marks=marks_of(framed.tokens, framed.origins, spans.keys))
            starts = np.append(0, framed.row_ends)[:-1]
            run = run.with_documents(
                starts if document_rows is None else starts[list(document_rows)]
            )
        return _Draft(spans, framed, run)

    def _finish(self, draft: _Draft) -> Scored:
        (spans, framed, run), settings = draft, self.settings
        with self.storage.unchanged():
            log10_probs, orders = self.model.score(run)
        if settings.log10_zero > -math.inf:
            log10_probs[log10_probs == -math.inf] = settings.log10_zero
        self.add_spellings(spans, framed.tokens, framed.origins, log10_probs)
        return Scored(spans, framed, log10_probs, orders, settings.eos, run)


def _with_histories(
    drafts: Iterable[tuple[Passage, _Draft]], reach: int
) -> Iterator[tuple[Passage, _Draft]]:
    """Puts the end of the text so far before each passage, so that a cache can read it again."""
    tokens, marks = np.empty(0, np.uint32), np.zeros(1, np.uint8)
    for passage, draft in drafts:
        first, own = min(len(tokens), reach), draft.run
        own.marks[0] |= marks[-1]
        marks = np.concatenate([marks[len(tokens) - first : -1], own.marks])
        tokens = np.concatenate([tokens[len(tokens) - first :], own.tokens])
        yield passage, draft._replace(run=TokenRun(tokens, marks, first, own.rules))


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
