"""Applies the rule to the scores, and counts what it keeps."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.applications.filtering.criteria import Eligibility, RecordScores
from ngram_lm.applications.filtering.ranking import Cut, Ranking, keys_of
from ngram_lm.applications.filtering.rule import Rule
from ngram_lm.applications.filtering.samples import Samples
from ngram_lm.runtime.kernels import Bools
from ngram_lm.runtime.tasks.spool import Spool
from ngram_lm.scoring.unknown_words import warn_if_mostly_unknown

_QUANTILES = 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99


@dataclass
class FilterReport:
    kept_records: int = 0
    dropped_records: int = 0
    kept_tokens: int = 0
    dropped_tokens: int = 0
    without_words: int = 0  # Among the dropped records.
    mostly_unknown: int = 0  # Likewise.
    buckets: list[int] = field(default_factory=list)  # The records in each.
    # By the value of `--model-field`, or by "" without one.
    quantiles_by_model: dict[str, dict[float, float]] = field(default_factory=dict)

    @property
    def quantiles(self) -> dict[float, float]:
        """For some shares of the records that have a perplexity, the bound that would keep them."""
        return self.quantiles_by_model.get("", {})

    def lines(self) -> Iterator[str]:
        records = "record" if self.kept_records == 1 else "records"
        yield (
            f"kept {self.kept_records:,} {records} ({self.kept_tokens:,} tokens); dropped"
            f" {self.dropped_records:,} ({self.dropped_tokens:,} tokens), of which"
            f" {self.without_words:,} had no words and {self.mostly_unknown:,} too many OOV words"
        )
        if self.buckets:
            yield (
                "the buckets have " + " + ".join(f"{size:,}" for size in self.buckets) + " records"
            )
        for name, quantiles in self.quantiles_by_model.items():
            shown = (f"{share:.0%} {as_bound(value)}" for share, value in quantiles.items())
            yield "perplexity quantiles" + f" of {name}" * bool(name) + ": " + ", ".join(shown)

    def __str__(self) -> str:
        return "\n".join(self.lines())


def as_bound(perplexity: float) -> str:
    """Ready to be typed after `--max-perplexity`."""
    return f"{perplexity:.0f}" if 1000 <= perplexity < 1e9 else f"{perplexity:.4g}"


class Chooser:
    """Is shown each passage's scores, and then chooses. With shares, it must first see them all.

    Each model's records are ranked among themselves.
    """

    def __init__(
        self, rule: Rule, models: list[str], spool: Callable[[], Spool[Any]], report: FilterReport
    ) -> None:
        self.rule, self.models, self.report, self.samples = rule, models, report, Samples()
        self.rankings = defaultdict[int, Ranking](lambda: Ranking(spool()))
        self._out_of_bounds, self._cuts = Counter[int](), dict[int, list[Cut]]()
        self._oov = self._words = 0

    def add(self, scores: RecordScores) -> None:
        for model, rows in self._by_model(scores.records):
            own = scores.records[rows]
            self.rankings[model].add(own["log10_perplexity"].copy())
            self._out_of_bounds[model] += int(np.sum(own["state"] == Eligibility.OUT_OF_BOUNDS))
        self.samples.add(scores.samples)
        self._oov, self._words = self._oov + scores.oov, self._words + scores.words

    def choose(self, scores: RecordScores) -> Bools:
        """A row for each output. Records that are ruled out rank last, and are never chosen."""
        records, shares = scores.records, self.rule.shares
        kept = np.tile(records["state"] == Eligibility.ELIGIBLE, (self.rule.buckets or 1, 1))
        for model, rows in self._by_model(records) if shares else ():
            if model not in self._cuts:  # With shares, only the lowest can be out of bounds.
                self._cuts[model] = self.rankings[model].cuts(shares, self._out_of_bounds[model])
            keys = keys_of(records["log10_perplexity"][rows])
            before = np.array([cut.is_before(keys) for cut in self._cuts[model]])
            kept[:, rows] &= before[1:] & ~before[:-1]
        self._count(records, kept)
        return kept

    def finish(self) -> None:
        for model, ranking in sorted(self.rankings.items()):
            if found := ranking.quantiles(_QUANTILES):
                quantiles = {share: as_perplexity(value) for share, value in found.items()}
                self.report.quantiles_by_model[self.models[model]] = quantiles
        warn_if_mostly_unknown(self._oov, self._words)

    def thresholds(self, model: int) -> list[float]:
        """The log10 perplexities at which the rule has cut."""
        bounds = [self.rule.min_perplexity, self.rule.max_perplexity]
        cuts = zip(self.rule.shares, self._cuts.get(model, []))
        return [math.log10(x) for x in bounds if x] + [
            x.value for share, x in cuts if 0 < share < 1
        ]

    def _by_model(self, records: NDArray[np.void]) -> Iterator[tuple[int, Any]]:
        present = np.flatnonzero(np.bincount(models := records["model"])).tolist()
        for model in present:
            if model < len(self.models):
                yield model, slice(None) if len(present) == 1 else np.flatnonzero(models == model)

    def _count(self, records: NDArray[np.void], kept: Bools) -> None:
        report, is_kept = self.report, kept.any(axis=0)
        states = np.bincount(records["state"], minlength=len(Eligibility)).tolist()
        report.kept_records += int(is_kept.sum())
        report.dropped_records += int((~is_kept).sum())
        report.kept_tokens += int(records["tokens"].sum(where=is_kept))
        report.dropped_tokens += int(records["tokens"].sum(where=~is_kept))
        report.without_words += states[Eligibility.WITHOUT_WORDS]
        report.mostly_unknown += states[Eligibility.MOSTLY_UNKNOWN]
        report.buckets = [size + int(own.sum()) for size, own in zip(report.buckets, kept)]


def as_perplexity(log10_perplexity: float) -> float:
    with np.errstate(over="ignore"):
        return float(10 ** np.float64(log10_perplexity))
