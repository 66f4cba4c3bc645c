"""Scores records, and rules out those that may never be kept."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from ngram_lm.applications.by_field import ModelsByField, filled, identity_of
from ngram_lm.applications.filtering.repetition import repeats_a_word
from ngram_lm.applications.filtering.rule import Rule
from ngram_lm.applications.filtering.samples import Sample, samples_of
from ngram_lm.errors import OptionError, option
from ngram_lm.runtime.kernels import F64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.passages import Scorer, Totals
from ngram_lm.scoring.scorer import document_scorers
from ngram_lm.storage.base import Storage
from ngram_lm.storage.loading import ModelFile
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage

_LOG10_PERPLEXITY_OF_SPAM = 6

# Only a record that is eligible or out of bounds has a perplexity. The others have NaN.
RECORD = np.dtype(
    [("log10_perplexity", "<f4"), ("tokens", "<u4"), ("model", "<u4"), ("state", "u1")]
)


class Eligibility(IntEnum):
    ELIGIBLE = 0
    OUT_OF_BOUNDS = 1
    WITHOUT_WORDS = 2
    MOSTLY_UNKNOWN = 3
    IMPOSSIBLE = 4  # They would all tie, and the file's order would decide.
    WITHOUT_MODEL = 5


class RecordScores(NamedTuple):
    """Of the records in one passage."""

    records: NDArray[np.void]  # A RECORD for each.
    parts: list[tuple[str, int, int]]  # For each file: its name, its records here, their checksum.
    oov: int
    words: int
    samples: list[Sample]


def parts_of(passage: Passage, rows: int) -> list[tuple[str, int, int]]:
    sizes = [len(part.lines) for part in passage.joined] or [rows]
    return [(part.source, size, checksum_of(part)) for part, size in zip(passage.parts, sizes)]


def checksum_of(passage: Passage) -> int:
    """Tells whether a passage is the same when it is read again."""
    data = passage.original
    if isinstance(data, list) and data and isinstance(data[0], bytes):
        data = b"\0".join(data)
    return xxhash.xxh3_64_intdigest(data if isinstance(data, bytes) else passage.text)


@dataclass(frozen=True)
class Criteria:
    """The options by which a model judges records."""

    rule: Rule
    against: Storage | str | os.PathLike[str] | None
    max_oov: float
    spell_oov: bool | None

    def judge(self, storage: Storage, options: TextOptions, value: str = "{}") -> "_Judge":
        """`value` is that of `--model-field`."""
        storages, shares = [storage], [0.0]
        if (against := filled(self.against, value)) is not None:
            from ngram_lm.training.editing.mixing import mixture_of

            if isinstance(against, str):
                against = ModelFile(Path(against)).open(Workspace.local())
            elif not isinstance(against, Storage):
                raise OptionError(
                    f"{option('against')} takes a model or its path, not {against!r:.40}"
                )
            both = mixture_of([storage, against], options)
            storages = [each.described(tokenizer=both.description.tokenizer) for each in both.parts]
            shares, options = both.log10_unk_shares.tolist(), replace(options, tokenizer=None)
        if any(each.has_cache for each in storages):
            raise OptionError(
                "a model with a cache rewards repetition, so filter would keep spam; train one"
                f" without {option(cache=True)}"
            )
        scorers = document_scorers(storages, options, True, True, self.spell_oov)
        shares = [0.0] * len(scorers) if scorers[0].settings.spell_oov else shares
        return _Judge(scorers, shares, self.max_oov, self.rule)


@dataclass(frozen=True)
class _Judge:
    scorers: list[Scorer]  # The model, and perhaps the general one.
    log10_unk_shares: list[float]
    max_oov: float
    rule: Rule

    @property
    def identity(self) -> list[str]:
        return [identity_of(scorer.storage) for scorer in self.scorers]

    def __call__(self, passage: Passage) -> tuple[NDArray[np.void], int, int]:
        """The records, and how many of all their words are unknown."""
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
            is_spam = repeats_a_word(spans, len(values), self.scorers[0].settings.tokenizer)
            values[is_spam] = np.maximum(values[is_spam], _LOG10_PERPLEXITY_OF_SPAM)
            is_unknown, perplexities = oov / totals.words > self.max_oov, 10**values
        states = np.zeros(len(values), np.uint8)
        is_below, is_above = (
            perplexities < self.rule.min_perplexity,
            perplexities > self.rule.max_perplexity,
        )
        states[is_below | is_above] = Eligibility.OUT_OF_BOUNDS
        states[~(values < np.inf)] = Eligibility.IMPOSSIBLE
        states[is_unknown] = Eligibility.MOSTLY_UNKNOWN
        states[totals.words == 0] = Eligibility.WITHOUT_WORDS
        records = np.zeros(len(values), RECORD)
        records["log10_perplexity"] = np.where(states > Eligibility.OUT_OF_BOUNDS, np.nan, values)
        records["tokens"], records["state"] = totals.tokens, states
        return records, int(oov.sum()), int(totals.words.sum())


def _log10_perplexity(totals: Totals, log10_unk_share: float) -> F64:
    log10_prob = totals.log10_prob + log10_unk_share * totals.oov
    return totals._replace(log10_prob=log10_prob).log10_perplexity


@dataclass(frozen=True)
class RecordScorer:
    models: "_Judge | ModelsByField[_Judge]"
    takes_samples: bool

    @property
    def model_names(self) -> list[str]:
        return [""] if isinstance(self.models, _Judge) else self.models.values

    def stream(self, passages: Iterable[Passage], workspace: Workspace) -> Iterator[RecordScores]:
        return workspace.stream(self, passages, "scoring")

    def __call__(self, passage: Passage) -> RecordScores:
        models = self.models
        records, oov, words = (
            models(passage) if isinstance(models, _Judge) else _by_field(models, passage)
        )
        samples = samples_of(passage, records) if self.takes_samples else []
        return RecordScores(records, parts_of(passage, len(records)), oov, words, samples)


def _by_field(models: ModelsByField[_Judge], passage: Passage) -> tuple[Any, int, int]:
    """A record without a model has a number that no model has."""
    records, oov, words = np.empty(len(passage.lines), RECORD), 0, 0
    records[:] = np.nan, 0, len(models.values), Eligibility.WITHOUT_MODEL
    for value, judge, rows, own in models.split(passage):
        judged, own_oov, own_words = judge(own)
        judged["model"] = models.values.index(value)
        records[rows], oov, words = judged, oov + own_oov, words + own_words
    return records, oov, words
