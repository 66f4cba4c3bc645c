"""Keeps a few records at every level of perplexity, for the report."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import nsmallest
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from ngram_lm.text.reading.passage import Passage

_LEVELS_A_DECADE = 50
_SHOWN = 3
_CHARACTERS = 300


class Sample(NamedTuple):
    model: int
    log10_perplexity: float
    source: str
    line: int | None
    text: str


def samples_of(passage: Passage, records: NDArray[np.void]) -> list[Sample]:
    """The first record of each model at each level."""
    rows = np.flatnonzero(np.isfinite(values := records["log10_perplexity"]))
    levels = np.stack([records["model"][rows], np.floor(_LEVELS_A_DECADE * values[rows])], axis=1)
    places: list[tuple[str, int | None]] = [(x.source, n) for x in passage.parts for n in x.lines]
    places, texts = places or [(passage.source, None)] * len(records), passage.text.split(b"\n")
    samples = []
    for row in rows[np.unique(levels, return_index=True, axis=0)[1]].tolist():
        (source, line), text = places[row], _beginning(texts[row].decode())
        samples.append(Sample(records["model"].item(row), values.item(row), source, line, text))
    return samples


def _beginning(text: str) -> str:
    return " ".join(text[:_CHARACTERS].split()) + " …" * (len(text) > _CHARACTERS)


class Samples:
    """A hash of their text picks among the records of a level, so no file is favoured."""

    def __init__(self) -> None:
        self._levels = defaultdict[tuple[int, float], list[Sample]](list)

    def add(self, samples: Iterable[Sample]) -> None:
        for each in samples:
            level = self._levels[each.model, _LEVELS_A_DECADE * each.log10_perplexity // 1]
            level[:] = nsmallest(
                _SHOWN, [*level, each], lambda x: xxhash.xxh3_64_intdigest(x.text.encode())
            )

    def near(self, model: int, log10_perplexity: float) -> list[Sample]:
        own = (each for level in self._levels.values() for each in level if each.model == model)
        nearest = nsmallest(_SHOWN, own, lambda x: abs(x.log10_perplexity - log10_perplexity))
        return sorted(nearest, key=lambda each: each.log10_perplexity)
