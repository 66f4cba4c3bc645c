"""One order of the trie: its n-grams, sorted by context and then by last word."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.kernels import I64, U32, Out, kernel
from ngram_lm.runtime.tasks.columns import Allocator, Column, dense, item, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS

ABSENT = 2**32 - 1  # In place of the index of an n-gram that is not listed.

AnyLevel = TypeVar("AnyLevel", bound="Level")


class Run(NamedTuple):
    """Consecutive contexts, and all of their followers."""

    contexts: slice
    ngrams: slice

    def own(self, ngrams: slice) -> slice:
        """Some of the level's n-grams, counted from the run's first."""
        return slice(*(max(x - self.ngrams.start, 0) for x in (ngrams.start, ngrams.stop)))


@dataclass(frozen=True)
class Runs:
    """All the runs of a level. A large level has too many to keep an object for each."""

    contexts: I64  # Each run's first context, and the end.
    ngrams: I64  # The same for the n-grams.

    def __len__(self) -> int:
        return len(self.contexts) - 1

    def __getitem__(self, index: int) -> Run:
        return Run(*(slice(*x[index : index + 2].tolist()) for x in (self.contexts, self.ngrams)))

    def __iter__(self) -> Iterator[Run]:
        return map(self.__getitem__, range(len(self)))


@dataclass
class Level:
    """Context i is n-gram i of the order below; its followers are `starts[i]:starts[i + 1]`.

    The unigrams follow a single, empty context.
    """

    starts: Column
    words: Column

    by_context: ClassVar[tuple[str, ...]] = ("starts",)  # The other columns go by n-gram.

    def __len__(self) -> int:
        return len(self.words)

    def resized(self: AnyLevel, contexts: int, ngrams: int, allocator: Allocator) -> AnyLevel:
        """A level of the same kind, of which only the last start is filled in."""
        sizes = dict.fromkeys(self.by_context, contexts) | {"starts": contexts + 1}
        columns = vars(self).items()
        level = type(self)(*(allocator.column(sizes.get(k, ngrams), v.dtype) for k, v in columns))
        level.starts[contexts:] = np.array([ngrams])
        return level

    def runs(self, workspace: Workspace) -> Runs:
        """Cut the level into tasks of about a block of contexts and of n-grams."""
        contexts, block = len(self.starts) - 1, workspace.block
        cuts = [_cut_into_runs(self.starts, block, span) for span in spans(contexts, block)]
        return Runs(*np.hstack([*cuts, [[contexts], [item(self.starts, contexts)]]]))

    def starts_in(self, contexts: slice) -> U32:
        return dense(self.starts, slice(contexts.start, contexts.stop + 1))

    def contexts_of(self, ngrams: slice) -> slice:
        """From the context of the first n-gram to that of the last."""
        every, start = range(len(self.starts)), partial(item, self.starts)
        first, last = (bisect_right(every, i, key=start) for i in (ngrams.start, ngrams.stop - 1))
        return slice(first - 1, last)


def _cut_into_runs(starts: Column, size: int, span: slice) -> I64:
    """Two rows: the first context of each run in the span, and its first n-gram."""
    bounds = starts[span.start : span.stop + 1]
    marks = np.arange(int(bounds[0]) + size * 3 // 2, int(bounds[-1]), size, dtype=np.uint32)
    cuts = sorted({0, *np.searchsorted(bounds, marks).tolist()} - {len(bounds) - 1})
    return np.array([np.add(cuts, span.start), bounds[cuts]], np.int64)


def padded(levels: Sequence[AnyLevel], order: int, allocator: Allocator) -> list[AnyLevel]:
    """With empty levels on top, up to a higher order."""
    levels = list(levels)
    while len(levels) < order:
        levels.append(empty := levels[-1].resized(len(levels[-1]), 0, allocator))
        for column in vars(empty).values():
            column[:] = np.zeros(len(column), column.dtype)
    return levels


def opening(levels: Sequence[Level]) -> slice:
    """The n-grams of the last level that begin with `<s>`."""
    first, last = BOS, BOS + 1
    for level in levels[1:]:
        first, last = item(level.starts, first), item(level.starts, last)
    return slice(first, last)


def spell_run(levels: Sequence[Level], ngrams: slice) -> U32:
    """The words of consecutive n-grams of the last level: one row for each place in them."""
    places = np.empty((len(levels), ngrams.stop - ngrams.start), np.uint32)
    places[-1] = levels[-1].words[ngrams]
    ancestors = None
    for place in range(len(levels) - 2, -1, -1):
        contexts = levels[place + 1].contexts_of(ngrams)
        starts = levels[place + 1].starts_in(contexts).clip(ngrams.start, ngrams.stop)
        ngrams, parents = contexts, owners(starts)
        ancestors = parents if ancestors is None else take(parents, ancestors)
        take(dense(levels[place].words, ngrams), ancestors, places[place])
    return places


def spell(levels: Sequence[Level], ngrams: U32) -> U32:
    """The same for scattered n-grams of a trie in memory."""
    places = np.empty((len(levels), len(ngrams)), np.uint32)
    ngrams = ngrams.astype(np.uint32)
    for place, level in reversed(list(enumerate(levels))):
        take(level.words[:], ngrams, places[place])
        _find_contexts(level.starts[:], ngrams)
    return places


@kernel
def _find_contexts(starts: U32, ngrams: Out[U32]) -> None:
    """Each search gallops on from the last result, since the n-grams mostly come in order."""
    context = 0
    for i in range(len(ngrams)):
        context, step = context if starts[context] <= ngrams[i] else 0, 1
        while context + step < len(starts) and starts[context + step] <= ngrams[i]:
            context, step = context + step, 2 * step
        while step > 1:
            step >>= 1
            context += step * (starts[min(context + step, len(starts) - 1)] <= ngrams[i])
        ngrams[i] = context
