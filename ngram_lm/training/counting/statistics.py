"""The counts as smoothers ask for them. Each statistic is worked out once, when first needed."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from threading import RLock
from typing import Any, Protocol, TypeVar

import numpy as np

from ngram_lm.runtime.arrays.exchange import histogram
from ngram_lm.runtime.kernels import I64, U32, Bools, Out, kernel
from ngram_lm.runtime.tasks.columns import Allocator, Column, spans, spans_in
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import opening
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.counter import CountLevel
from ngram_lm.training.counting.held_out import (
    HeldOutText,
    blocks_to_set_aside,
    look_up,
    look_up_in_parts,
)

_Value = TypeVar("_Value")

_SMALL_COUNTS = 4
_MOST_SET_ASIDE = 100_000
_FEWEST_SET_ASIDE = 100


@dataclass(frozen=True)
class Statistics:
    corpus: Corpus
    levels: list[CountLevel]  # There may be more of these than `order`.
    order: int
    workspace: Workspace
    prune: tuple[int, ...] = (0,)
    dev: Column | None = None  # Held-out tokens.
    _known: dict[Any, Any] = field(default_factory=dict)

    def up_to(self, order: int) -> "Statistics":
        """The same for a model of a lower order, sharing what has been worked out."""
        return replace(self, order=order)

    @property
    def orders(self) -> range:
        return range(1, self.order + 1)

    def threshold(self, order: int) -> int:
        return self.prune[min(order, len(self.prune)) - 1]

    @property
    def listed_words(self) -> Bools:
        listed = (self.corpus.occurrences > self.threshold(1)) | (self.threshold(1) == 0)
        listed[[UNK, BOS, EOS]] = True
        return listed

    @property
    def vocabulary_size(self) -> int:
        """|V|: the words that can be predicted, which `<s>` and the absent ones cannot."""
        return int(self.listed_words.sum()) - len({BOS, *self.corpus.absent})

    def counts(self, order: int, adjusted: bool = False) -> Column:
        """Raw counts, or those of Kneser-Ney. The unigram `<s>` has 0 in both."""
        if adjusted and order < self.order:
            return self._once("adjusted", self._adjust)[order - 1]
        if order > 1:
            return self.levels[order - 1].counts
        counts = self.levels[0].counts[:].copy()
        counts[BOS] = 0
        return counts

    def _adjust(self) -> list[Column]:
        """In memory a histogram is a single task, so it is the orders that share the threads."""
        fits = self.workspace.holds(4 * sum(map(len, self.levels[:-1])))
        orders = range(len(self.levels) - 1, 0, -1)
        return (self.workspace if fits else Workspace()).run(self._continuations, orders)[::-1]

    def _continuations(self, order: int) -> Column:
        """How many distinct words precede each n-gram, plus its occurrences after no listed word.

        In the whole counts of a text, those are just the n-grams that begin with `<s>`. Otherwise
        they may come after an absent word, or after one that a cut-off hid.
        """
        workspace, (level, above) = self.workspace, self.levels[order - 1 : order + 1]
        adjusted = distinct = histogram(above.suffixes, len(level), workspace)
        if len(self.corpus.tokens) and not self.corpus.absent:
            for span in spans_in(opening(self.levels[:order]), workspace.batch):
                adjusted[span] = level.counts[span]
        else:
            preceded = histogram(above.suffixes, len(level), workspace, above.counts)
            adjusted = workspace.allocator.column(len(level), level.counts.dtype)
            add = partial(_add_unpreceded, level.counts, distinct, preceded, adjusted)
            workspace.run(add, spans(len(level), 4 * workspace.block))
        if order == 1:  # `<s>` is never predicted.
            adjusted[BOS : BOS + 1] = np.zeros(1, adjusted.dtype)
        return adjusted

    def frequencies(self, order: int, adjusted: bool = False) -> Counter[int]:
        """n_r: how many n-grams have each count r above 0."""

        def tally() -> Counter[int]:
            counts, total = self.counts(order, adjusted), Counter[int]()
            blocks = spans(len(counts), 4 * self.workspace.block)
            for frequencies in self.workspace.run(partial(_frequencies, counts), blocks):
                total.update(frequencies)
            return +total

        return self._once(("frequencies", order, adjusted and order < self.order), tally)

    def held_out(self) -> HeldOutText | None:
        """The `--dev` text, or else a tenth of the corpus; None if that is too little."""
        held_out = self._once("held out", self._look_up_held_out)
        return held_out and held_out.up_to(self.order)

    def _look_up_held_out(self) -> HeldOutText | None:
        absent = self.corpus.absent
        if self.dev is not None:
            return look_up_in_parts(self.dev, self.levels, self.workspace, absent)
        tokens = self.corpus.tokens
        blocks = blocks_to_set_aside(tokens, min(len(tokens) // 10, _MOST_SET_ASIDE))
        size = sum(block.stop - block.start for block in blocks)
        if not _FEWEST_SET_ASIDE <= size <= len(tokens) // 2:
            return None
        set_aside = np.concatenate([tokens[block] for block in blocks])
        held_out = look_up(set_aside, self.levels, True, self.workspace, absent)
        return HeldOutText.of([held_out], Allocator())

    def _once(self, key: Any, work_out: Callable[[], _Value]) -> _Value:
        """A forked process has its own lock, since another thread may have held the parent's."""
        with self._known.setdefault(("lock", os.getpid()), RLock()):
            if key not in self._known:
                self._known[key] = work_out()
            return self._known[key]


class HoldsCounts(Protocol):
    """The users' `Counts`, for the code below it."""

    statistics: Statistics


def _add_unpreceded(
    raw: Column, distinct: Column, preceded: Column, adjusted: Column, span: slice
) -> None:
    adjusted[span] = raw[span] - preceded[span] + distinct[span]


def _frequencies(column: Column, span: slice) -> dict[int, int]:
    """Most counts are tiny. Comparing is far quicker than sorting, so only the rest are sorted."""
    counts, small = column[span], np.zeros(_SMALL_COUNTS, np.int64)
    if counts.dtype == np.uint32:
        rest = np.empty_like(counts)
        counts = rest[: _tally(counts, small, rest)]
    large, frequencies = np.unique(counts[counts > 0], return_counts=True)
    return dict(enumerate(small.tolist(), 1)) | dict(zip(large.tolist(), frequencies.tolist()))


@kernel
def _tally(counts: U32, small: Out[I64], rest: Out[U32]) -> int:
    """Returns how many are left over."""
    size = 0
    for count in counts:
        rest[np.uint64(size)] = count
        size += count > len(small)
    for i in range(len(small)):
        found = np.uint32(0)
        for j in range(len(counts)):
            found = np.uint32(found + (counts[j] == np.uint32(i + 1)))
        small[i] = found
    return size
