"""Decides which records to keep, and counts them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngram_lm.arrays.largest import is_among_largest
from ngram_lm.kernels import F32, U32, Bools
from ngram_lm.querying.scoring import Scorer
from ngram_lm.reading.passage import Passage
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import UNK


class Verdicts(NamedTuple):
    log10_perplexities: F32  # NaN for a record that is ruled out.
    tokens: U32
    without_words: int
    mostly_unknown: int
    oov: int
    words: int


@dataclass(frozen=True)
class Judge:
    scorers: list[Scorer]  # The model, and perhaps the general one.
    log10_unk_shares: list[float]
    max_oov: float
    max_perplexity: float

    def stream(self, passages: Iterable[Passage], workspace: Workspace) -> Iterator[Verdicts]:
        return workspace.stream(self, passages, "scoring")

    def __call__(self, passage: Passage) -> Verdicts:
        spans = passage.spans(self.scorers[0].settings.tokenizer)
        scored, *others = (scorer.score(spans) for scorer in self.scorers)
        totals = scored.totals()
        values, oov = totals.log10_perplexity, totals.oov
        with np.errstate(invalid="ignore", over="ignore"):
            for general in others:
                own, other = (
                    each.with_oov_costs(share).totals().log10_perplexity
                    for each, share in zip((scored, general), self.log10_unk_shares)
                )
                values = np.where(own == np.inf, np.inf, own - other)
                unknown = np.flatnonzero((scored.framed.tokens | general.framed.tokens) == UNK)
                oov = np.diff(np.searchsorted(unknown, scored.framed.row_ends), prepend=0)
            is_empty, is_unknown = totals.words == 0, oov / totals.words > self.max_oov
            values[is_empty | is_unknown | (10**values > self.max_perplexity)] = np.nan
        counts = (int(x.sum()) for x in (is_empty, is_unknown, oov, totals.words))
        return Verdicts(values.astype(np.float32), totals.tokens.astype(np.uint32), *counts)


def best_share(values: F32, share: float | None) -> Bools:
    kept = ~np.isnan(values)
    if share is not None:
        kept[kept.copy()] = is_among_largest(-values[kept], int(share * len(values) + 0.5))
    return kept


@dataclass
class FilterReport:
    kept_records: int = 0
    dropped_records: int = 0
    kept_tokens: int = 0
    dropped_tokens: int = 0
    without_words: int = 0  # Among the dropped records.
    mostly_unknown: int = 0  # Likewise.

    def add(self, verdicts: Verdicts, kept: Bools) -> None:
        self.kept_records += int(kept.sum())
        self.dropped_records += int((~kept).sum())
        self.kept_tokens += int(verdicts.tokens[kept].sum())
        self.dropped_tokens += int(verdicts.tokens[~kept].sum())
        self.without_words += verdicts.without_words
        self.mostly_unknown += verdicts.mostly_unknown

    def __str__(self) -> str:
        return (
            f"kept {self.kept_records:,} records ({self.kept_tokens:,} tokens); dropped"
            f" {self.dropped_records:,} ({self.dropped_tokens:,} tokens), of which"
            f" {self.without_words:,} had no words and {self.mostly_unknown:,} too many OOV words"
        )
