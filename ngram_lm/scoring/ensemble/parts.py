"""The parts of an ensemble without its gate, so that one can be fitted to them."""

from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F32, I64, U32, Address, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.backoff.matching import score_run_with_backoffs
from ngram_lm.scoring.backoff.model import BackoffModel
from ngram_lm.scoring.compiled import TokenRun
from ngram_lm.scoring.ensemble.cache import Cache
from ngram_lm.scoring.ensemble.counter import HALF_LIVES, SUMS, WINDOW
from ngram_lm.scoring.ensemble.reading import reader_cells, reader_in
from ngram_lm.scoring.ensemble.tiles import HISTORY_FEATURES, TILE, CompiledParts, fill_in
from ngram_lm.scoring.members import Members
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.ensemble.parts import Parts
from ngram_lm.text.lexicon import BOS, EOS, UNK

_STEP = 1 << 18  # Tokens in one call.


class Examples(NamedTuple):
    """Some tokens, as `Tile` describes them. The last axis of each array runs over them."""

    previous: Out[U32]
    features: Out[F32]
    masses: Out[F32]
    probs: Out[F32]


class PartScorer:
    def __init__(self, parts: Parts[NgramStorage]) -> None:
        self.parts, self.cache = parts, Cache.of(parts.classes, parts.has_cache)
        self.models = list(map(BackoffModel, [parts.word_model, *parts.class_models]))
        self.ids = np.vstack([np.arange(len(parts.frequencies), dtype=np.uint32), parts.classes])

    @cached_property
    def names(self) -> list[str]:
        classes = [f"{len(model.vocabulary)} classes" for model in self.parts.class_models]
        caches = [f"{length + 1}-gram cache" for length in self.cache.lengths]
        caches += [f"cache within {name}" for name in classes[: self.cache.class_models()]]
        fading = [f"{name}, half-life {life}" for name in caches for life in HALF_LIVES]
        return ["word n-grams", "word unigrams", *classes, *fading]

    @cached_property
    def compiled(self) -> CompiledParts:
        parts, description = self.parts, self.parts.word_model.description
        scorers = [Address.of(score_run_with_backoffs, x.storage.lookups) for x in self.models]
        return CompiledParts(
            Members.scoring(self.ids, scorers),
            self.cache,
            self.models[0].unigrams,
            np.log1p(parts.frequencies),
            self._emissions().ravel(),
            feature_count=HISTORY_FEATURES + len(self.models) + SUMS * len(self.cache.lengths),
            part_count=len(self.names),
            reach=max(model.reach for model in self.models),
            opener=BOS if description.has_bos else EOS,
            has_eos=description.has_eos,
            has_unk=bool(parts.frequencies[UNK] > 0),
            interpolates=parts.interpolates,
        )

    def _emissions(self) -> F32:
        """p(w | class of w). The words that never occurred share a count of 1."""
        frequencies, classes = self.parts.frequencies, self.parts.classes
        counts = np.maximum(frequencies, 1 / max(int((frequencies == 0).sum()), 1))
        shares = [counts / np.bincount(each, counts)[each] for each in classes]
        return np.array(shares, np.float32).reshape(classes.shape)

    def examples(self, run: TokenRun, places: I64) -> Examples:
        """For the run's tokens at some rising places."""
        parts, found = self.compiled, []
        for step in np.split(places, np.flatnonzero(np.diff(places // _STEP)) + 1):
            own = run.part(step.item(0), step.item(-1) + 1, WINDOW)
            rows = parts.feature_count, parts.part_count, parts.part_count
            previous = np.empty(len(step), np.uint32)
            found.append([previous, *(np.empty((x, len(step)), np.float32) for x in rows)])
            _tabulate(
                parts, own, step - step[0] + own.first, Examples._make(map(np.ravel, found[-1]))
            )
        return Examples(*(np.concatenate(arrays, axis=-1) for arrays in zip(*found)))


@routine
def _copy_column(tile_rows: F32, size: int, i: int, rows: F32, count: int, column: int) -> None:
    for row in range(len(tile_rows) // size):
        rows[row * count + column] = tile_rows[row * size + i]


@kernel
def _tabulate(parts: CompiledParts, run: TokenRun, places: I64, examples: Examples) -> None:
    memory = borrow(reader_cells(parts, run, TILE))
    reader, count, done = reader_in(memory, parts, run, TILE), len(places), 0
    for start in range(run.first, len(run.tokens), TILE):
        size = min(TILE, len(run.tokens) - start)
        tile = reader.tile(size)
        reader.read(start, tile)
        fill_in(parts, tile)
        while done < count and places[done] < start + size:
            i = places[done] - start
            examples.previous[done] = tile.previous[i]
            _copy_column(tile.features, size, i, examples.features, count, done)
            _copy_column(tile.masses, size, i, examples.masses, count, done)
            _copy_column(tile.probs, size, i, examples.probs, count, done)
            done += 1
    give_back(memory)
