"""One model's figures in a comparison."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.evaluation.result import Evaluation, summarize
from ngram_lm.evaluation.tally import Sentences, Tally
from ngram_lm.runtime.kernels import I64
from ngram_lm.scoring.passages import Scored, Scorer
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.passage import Passage

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Result(Evaluation):
    smoothing: str | None  # None for a saved model whose file does not say.
    order: int
    ngrams: int  # Of all orders.
    model_bytes: int  # Of its file.
    seconds: float  # To smooth, pack and score. Reading, counting and loading are left out.
    matched_orders: list[int]  # For each order from 1, the known tokens that it matched.
    p_value: float | None = None  # Of the gap to the best. None if the text is too short to tell.
    model: str | None = None  # The path of a saved model.
    size: float | None = None  # The share of the corpus that it was trained on, if that was chosen.
    classes: bool = False  # Whether it is an ensemble with word classes,
    cache: bool = False  # or with a cache.
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)  # As `info` has them.

    @property
    def method(self) -> str:
        return str(self.smoothing) + " + classes" * self.classes + " + cache" * self.cache

    def as_dict(self) -> dict[str, Any]:
        figures = super().as_dict()
        chosen = {name: value for name in ("model", "size") if (value := figures.pop(name))}
        return {**chosen, "smoothing": self.smoothing, "order": self.order, **figures}


class Measures(NamedTuple):
    """What a comparison keeps of a passage."""

    sentences: Sentences
    matched_orders: I64

    @classmethod
    def of(cls, scorer: Scorer, passage: Passage, scored: Scored) -> "Measures":
        is_known = scored.predicted & (scored.framed.tokens != UNK)
        matched = np.bincount(scored.orders[is_known], minlength=scorer.storage.order + 1)[1:]
        return cls(Sentences.of(scorer.settings, passage, scored), matched)


def add_up(scorer: Scorer, measures: Iterable[Measures], start: float) -> tuple[Result, Tally]:
    """`start` is the `time.perf_counter()` at which the work on this model began."""
    storage, (sentences, matched) = scorer.storage, zip(*measures)
    tally = Tally(sentences)
    result = Result(
        **vars(summarize(tally, scorer)),
        smoothing=storage.description.smoothing,
        order=storage.order,
        ngrams=sum(sum(model.ngrams) for model in storage.ngram_storages),
        model_bytes=storage.nbytes,
        seconds=time.perf_counter() - start,
        matched_orders=np.sum(matched, axis=0).tolist(),
        classes=storage.has_classes,
        cache=storage.has_cache,
        parameters=storage.description.parameters,
    )
    return result, tally
