"""The counts as smoothers ask for them. Each statistic is worked out once, when first needed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from threading import RLock
from typing import Any, TypeVar

import numpy as np

from ngram_lm.arrays.exchange import Links
from ngram_lm.counting.corpus import Corpus
from ngram_lm.counting.counter import CountLevel
from ngram_lm.counting.held_out import HeldOut, blocks_to_set_aside, look_up
from ngram_lm.kernels import I64, U32, Bools, Out, kernel
from ngram_lm.tasks.columns import Column, discard, item, spans
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS, UNK

_Value = TypeVar("_Value")

_NOTHING = np.empty(0, np.uint32)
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
    dev: U32 | None = None  # Held-out tokens.
    _known: dict[Any, Any] = field(default_factory=dict)
    _lock: RLock = field(default_factory=RLock)

    def up_to(self, order: int) -> "Statistics":
        """The same for a model of a lower order, sharing what has been worked out."""
        return replace(self, order=order)

    def with_dev(self, dev: U32) -> "Statistics":
        known = {key: value for key, value in self._known.items() if key != "held out"}
        return replace(self, dev=dev, _known=known)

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
        """|V|: the words that can be predicted, which `<s>` cannot."""
        return int(self.listed_words.sum()) - 1

    def opening(self, order: int) -> slice:
        """The n-grams that begin with `<s>`."""
        first, last = BOS, BOS + 1
        for level in self.levels[1:order]:
            first, last = item(level.starts, first), item(level.starts, last)
        return slice(first, last)

    def links(self, order: int) -> Links:
        """From each n-gram to its suffix."""
        suffixes, below = self.levels[order - 1].suffixes, len(self.levels[order - 2])
        return self._once(("links", order), lambda: Links(suffixes, below, self.workspace))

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
        """How many distinct words precede each n-gram; the raw count where `<s>` allows none."""
        workspace = self.workspace
        links = [self.links(order) for order in range(2, len(self.levels) + 1)]
        # In memory a histogram is a single task, so it is the orders that share the threads.
        orders = workspace if workspace.allocator.folder is None else Workspace()
        columns = orders.run(lambda each: each.histogram(workspace), links[::-1])[::-1]
        for order in range(2, len(self.levels)):
            opening = self.opening(order)
            for start in range(opening.start, opening.stop, workspace.part):
                span = slice(start, min(start + workspace.part, opening.stop))
                columns[order - 1][span] = self.levels[order - 1].counts[span]
        return columns

    def frequencies(self, order: int, adjusted: bool = False) -> Counter[int]:
        """n_r: how many n-grams have each count r above 0."""

        def tally() -> Counter[int]:
            counts, total = self.counts(order, adjusted), Counter[int]()
            blocks = spans(len(counts), 4 * self.workspace.block)
            for frequencies in self.workspace.run(partial(_frequencies, counts), blocks):
                total.update(frequencies)
            return +total

        return self._once(("frequencies", order, adjusted and order < self.order), tally)

    def held_out(self) -> HeldOut | None:
        """The `--dev` text, or else a tenth of the corpus; None if that is too little."""
        held_out = self._once("held out", self._look_up_held_out)
        return held_out and held_out.up_to(self.order)

    def _look_up_held_out(self) -> HeldOut | None:
        if self.dev is not None:
            return look_up(self.dev, self.levels, False, self.workspace)
        tokens = self.corpus.tokens
        blocks = blocks_to_set_aside(tokens, min(len(tokens) // 10, _MOST_SET_ASIDE))
        size = sum(block.stop - block.start for block in blocks)
        if not _FEWEST_SET_ASIDE <= size <= len(tokens) // 2:
            return None
        set_aside = np.concatenate([tokens[block] for block in blocks])
        return look_up(set_aside, self.levels, True, self.workspace)

    def release_unused(self, adjusted: bool) -> None:
        """Free what only fitting could need, when one last model is being made."""
        unused = self.levels[1 : self.order - 1] if adjusted and not any(self.prune) else []
        discard(self.corpus.tokens, *(level.counts for level in unused))
        self.corpus.tokens = _NOTHING
        for level in unused:
            level.counts = _NOTHING

    def release(self, order: int) -> None:
        """Free an order's counts, when no model will be made from them again."""
        level, adjusted = self.levels[order - 1], self._known.get("adjusted", [])
        discard(level.counts, *adjusted[order - 1 : order])
        adjusted[order - 1 : order] = [_NOTHING]
        self._known.pop(("links", order)).release()
        level.counts = level.suffixes = _NOTHING

    def _once(self, key: Any, work_out: Callable[[], _Value]) -> _Value:
        with self._lock:
            if key not in self._known:
                self._known[key] = work_out()
            return self._known[key]


def _frequencies(column: Column, span: slice) -> dict[int, int]:
    """Most counts are tiny. Comparing is far quicker than sorting, so only the rest are sorted."""
    counts = column[span]
    small, rest = np.empty(_SMALL_COUNTS, np.int64), np.empty_like(counts)
    large, frequencies = np.unique(rest[: _tally(counts, small, rest)], return_counts=True)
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
