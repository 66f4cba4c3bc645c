"""Any model, as a compiled loop sees it when it scores text."""

import math
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U8, U32, U64, Address, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import invoke
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.spans import Spans

NO_WORD = -1
WRITTEN_UNK, DOCUMENT_START = 1, 2  # The bits of a mark.

_UNK_KEY = np.uint64(int.from_bytes(b"<unk>", "little"))
_STEP = 1 << 19  # Tokens in one call, so that Ctrl-C is heard on a huge line.


class Rules(NamedTuple):
    last_word: int  # No n-gram reaches past this word, and the token after it gets no useful score.
    no_context: int  # No n-gram starts at this word.
    floor: float  # A listed log10 probability or back-off weight counts as at least this.

    @classmethod
    def usual(cls, bos: bool) -> "Rules":
        """For sentences with both markers. Without `bos`, `<s>` is no context."""
        return cls(EOS, NO_WORD if bos else BOS, -math.inf)


class TokenRun(NamedTuple):
    """Word ids to be scored, with the markers around their sentences."""

    tokens: U32
    marks: U8  # What a cache must know of each token. Empty if the model has none.
    first: int  # The tokens before this one are only there as history.
    rules: Rules

    def part(self, start: int, end: int, reach: int) -> "TokenRun":
        """Some of the tokens, after at most `reach` as their history."""
        span = slice(max(start - reach, 0), end)
        return TokenRun(self.tokens[span], self.marks[span], start - span.start, self.rules)

    def with_documents(self, starts: I64) -> "TokenRun":
        """It gets a mark after its last token too, since a document may start there."""
        marks = np.append(self.marks[: len(self.tokens)], np.uint8(0))
        marks[starts] |= DOCUMENT_START
        return self._replace(marks=marks)


class Scores(NamedTuple):
    """Columns with an entry for each token."""

    log10_probs: Out[F64]
    orders: Out[U32]  # Of the n-gram that matched.
    log10_backoffs: Out[F64]  # Of all its contexts together. Only an ensemble asks for these.


class CompiledModel(NamedTuple):
    """The addresses of two callees, which take the arguments of the methods below."""

    finder: Address
    scorer: Address

    @routine
    def find_words(self, text: Any, starts: U32, ends: U32, keys: U64, ids: U32) -> None:
        invoke(self.finder.code, self.finder.bound, (text, starts, ends, keys, ids))

    @routine
    def score(self, run: TokenRun, scores: Scores) -> None:
        """What the history gets in `scores` means nothing."""
        invoke(self.scorer.code, self.scorer.bound, (run, scores))


def word_ids(model: CompiledModel, spans: Spans) -> U32:
    ids = np.empty(len(spans), np.uint32)
    _find_words(model, spans.text, spans.starts, spans.ends, spans.keys, ids)
    return ids


def scores_of(model: CompiledModel, run: TokenRun, reach: int) -> tuple[F64, U32]:
    """Each token's log10 probability and matched order, without the history's."""
    log10_probs, orders = np.empty(len(run.tokens)), np.empty(len(run.tokens), np.uint32)
    # Going backwards, each step mends what the one before wrote over its history.
    for end in range(len(run.tokens), run.first, -_STEP):
        step = run.part(max(end - _STEP, run.first), end, reach)
        span = slice(end - len(step.tokens), end)
        _score(model, step, Scores(log10_probs[span], orders[span], log10_probs[:0]))
    return log10_probs[run.first :], orders[run.first :]


def marks_of(tokens: U32, origins: U32, keys: U64) -> U8:
    marks = np.empty(len(tokens), np.uint8)
    _mark(tokens, origins, keys, marks)
    return marks


@routine
def mark(tokens: U32, origins: U32, keys: U64, marks: U8) -> None:
    """Tells the `<unk>` that the text itself has from the words that the model lacks."""
    for i in range(len(marks)):
        marks[i] = WRITTEN_UNK if tokens[i] == UNK and keys[origins[i]] == _UNK_KEY else 0


@kernel
def _mark(tokens: U32, origins: U32, keys: U64, marks: Out[U8]) -> None:
    mark(tokens, origins, keys, marks)


@kernel
def _find_words(
    model: CompiledModel, text: bytes, starts: U32, ends: U32, keys: U64, ids: Out[U32]
) -> None:
    model.find_words(text, starts, ends, keys, ids)


@kernel
def _score(model: CompiledModel, run: TokenRun, scores: Scores) -> None:
    model.score(run, scores)
