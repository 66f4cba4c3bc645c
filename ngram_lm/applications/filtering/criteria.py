"""Scores records, and rules out those that may never be kept."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from ngram_lm.applications.filtering.repetition import repeats_a_word
from ngram_lm.runtime.kernels import F32, F64, U32, Bools
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.passages import Scorer, Totals
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.passage import Passage

_LOG10_PERPLEXITY_OF_SPAM = 6


class RecordScores(NamedTuple):
    """Of the records in one passage."""

    log10_perplexities: F32  # NaN for a record that is ruled out.
    tokens: U32
    without_words: int
    mostly_unknown: int
    oov: int
    words: int
    checksum: int


def checksum_of(passage: Passage) -> int:
    """Tells whether a passage is the same when it is read again."""
    data = passage.original
    if isinstance(data, list) and data and isinstance(data[0], bytes):
        data = b"\0".join(data)
    return xxhash.xxh3_64_intdigest(data if isinstance(data, bytes) else passage.text)


@dataclass(frozen=True)
class Criteria:
    scorers: list[Scorer]  # The model, and perhaps the general one.
    log10_unk_shares: list[float]
    max_oov: float
    min_perplexity: float
    max_perplexity: float

    def stream(self, passages: Iterable[Passage], workspace: Workspace) -> Iterator[RecordScores]:
        return workspace.stream(self, passages, "scoring")

    def __call__(self, passage: Passage) -> RecordScores:
        spans = passage.spans(self.scorers[0].settings.tokenizer)
        scored, *others = (scorer.score(spans) for scorer in self.scorers)
        totals = scored.totals()
        values, oov = totals.log10_perplexity, totals.oov
        with np.errstate(invalid="ignore", over="ignore"):
            for general in others:
                own, other = (
                    _log10_perplexity(each.totals(), share)
                    for each, share in zip((scored, general), self.log10_unk_shares)
                )
                values = np.where(own == np.inf, np.inf, own - other)
                unknown = np.flatnonzero((scored.framed.tokens | general.framed.tokens) == UNK)
                oov = np.diff(np.searchsorted(unknown, scored.framed.row_ends), prepend=0)
            is_spam = repeats_a_word(spans, self.scorers[0].settings.tokenizer)
            values[is_spam] = np.maximum(values[is_spam], _LOG10_PERPLEXITY_OF_SPAM)
            is_empty, is_unknown = totals.words == 0, oov / totals.words > self.max_oov
            perplexities = 10**values
        is_outside = (perplexities < self.min_perplexity) | (perplexities > self.max_perplexity)
        is_outside |= values == np.inf  # They would all tie, and the file's order would decide.
        values[is_empty | is_unknown | is_outside] = np.nan
        return RecordScores(
            values.astype(np.float32),
            totals.tokens.astype(np.uint32),
            int(is_empty.sum()),
            int(is_unknown.sum()),
            int(oov.sum()),
            int(totals.words.sum()),
            checksum_of(passage),
        )


def _log10_perplexity(totals: Totals, log10_unk_share: float) -> F64:
    return totals._replace(
        log10_prob=totals.log10_prob + log10_unk_share * totals.oov
    ).log10_perplexity


@dataclass
class FilterReport:
    kept_records: int = 0
    dropped_records: int = 0
    kept_tokens: int = 0
    dropped_tokens: int = 0
    without_words: int = 0  # Among the dropped records.
    mostly_unknown: int = 0  # Likewise.

    def add(self, scores: RecordScores, kept: Bools) -> None:
        self.kept_records += int(kept.sum())
        self.dropped_records += int((~kept).sum())
        self.kept_tokens += int(scores.tokens[kept].sum())
        self.dropped_tokens += int(scores.tokens[~kept].sum())
        self.without_words += scores.without_words
        self.mostly_unknown += scores.mostly_unknown

    def __str__(self) -> str:
        records = "record" if self.kept_records == 1 else "records"
        return (
            f"kept {self.kept_records:,} {records} ({self.kept_tokens:,} tokens); dropped"
            f" {self.dropped_records:,} ({self.dropped_tokens:,} tokens), of which"
            f" {self.without_words:,} had no words and {self.mostly_unknown:,} too many OOV words"
        )
