"""How much of each row of a text the corpus has, and where."""

from dataclasses import dataclass

import numpy as np

from ngram_lm.applications.indexing.index_file import IndexFile
from ngram_lm.applications.indexing.matching import LongestMatches, longest_matches
from ngram_lm.applications.indexing.shards import ABSENT
from ngram_lm.applications.indexing.sources import Documents, locate, positions_at
from ngram_lm.runtime.kernels import F64, I64, U32, Out, kernel
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.text.reading.passage import PASSAGE_BYTES, Passage
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.training.counting.documents import as_records, join_sentences

PASSAGE_SIZE = PASSAGE_BYTES // 4  # Small, so that a test set is enough for several threads.


@dataclass(frozen=True)
class Overlap:
    """Of one passage. Its arrays have an entry for each token, and one after each row."""

    index: IndexFile
    spans: Spans
    framed: Framed
    row_ends: I64
    matches: LongestMatches

    @classmethod
    def of(cls, index: IndexFile, tokenizer: Tokenizer, passage: Passage) -> "Overlap":
        spans = as_records(passage, tokenizer).spans(tokenizer)
        framed = Framed.of(index.word_ids(spans), keep_empty=False)
        text, row_ends = join_sentences(framed, ABSENT, keep_empty=True)
        text[text == len(index.vocabulary)] = ABSENT
        with index.unchanged():
            matches = longest_matches(index.shards, text)
        return cls(index, spans, framed, row_ends.astype(np.int64), matches)

    @property
    def tokens(self) -> I64:
        """How many each row has."""
        return np.diff(self.row_ends, prepend=0) - 1

    @property
    def words(self) -> Spans:
        """All the rows' tokens, as they were written."""
        framed = self.framed
        return self.spans[framed.origins[(framed.tokens != BOS) & (framed.tokens != EOS)]]

    def sources(self, ends: I64) -> Documents:
        """Of the matches that end at these tokens."""
        owners, slots = (
            x[ends].astype(np.int64) for x in (self.matches.owners, self.matches.slots)
        )
        return locate(self.index, owners, positions_at(self.index, owners, slots))

    def by_row(self, min_length: int) -> tuple[I64, I64, F64]:
        """Where each row's longest match ends, its length, and the share that long ones cover."""
        ends, covered = np.empty((2, len(self.row_ends)), np.int64)
        _sum_up(self.matches.lengths, self.row_ends, min_length, ends, covered)
        longest = self.matches.lengths[ends].astype(np.int64)
        return ends, longest, covered / np.maximum(self.tokens, 1)

    def by_token(self) -> tuple[I64, I64, list[I64]]:
        """Each token's row, and its position from 1; then its order, count and context's count."""
        tokens, (lengths, counts, _, _) = self.tokens, self.matches
        rows = np.repeat(np.arange(len(tokens)), tokens)
        own = np.arange(len(rows)) + rows
        orders = lengths[own - 1].astype(np.int64) + 1  # Before the first comes the last row's end.
        everything = self.index.dimensions.tokens + sum(self.index.dimensions.documents)
        context_counts = np.where(orders > 1, counts[own - 1], everything)
        positions = own + 2 - np.repeat(self.row_ends - tokens, tokens)
        return rows, positions, [orders, counts[own] * (lengths[own] == orders), context_counts]


@kernel
def _sum_up(
    lengths: U32, row_ends: I64, min_length: int, longest: Out[I64], covered: Out[I64]
) -> None:
    """Where each row's first longest match ends, and how many tokens lie in long enough ones."""
    start = 0
    for row, end in enumerate(row_ends):
        best, total, reached = start, 0, start
        for i in range(start, end):
            length = int(lengths[i])
            if length > lengths[best]:
                best = i
            if length >= min_length:
                total, reached = total + min(length, i + 1 - reached), i + 1
        longest[row], covered[row], start = best, total, end
