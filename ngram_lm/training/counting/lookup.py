"""Finds single n-grams, given as word ids, in counts that are in memory."""

from bisect import bisect_left
from collections.abc import Sequence

from ngram_lm.training.counting.statistics import Statistics


class Lookup:
    """With `adjusted`, the counts are those of a Kneser-Ney model of the statistics' order."""

    def __init__(self, statistics: Statistics) -> None:
        self.statistics = statistics
        self._levels = [(level.starts[:].data, level.words[:].data) for level in statistics.levels]

    def raw(self, ngram: Sequence[int]) -> int:
        index = self._find(ngram)
        return 0 if index is None else self.statistics.levels[len(ngram) - 1].counts[:].item(index)

    def count(self, ngram: Sequence[int], adjusted: bool = False) -> int:
        """c(hw), as smoothing uses it: the unigram `<s>` has 0."""
        index = self._find(ngram)
        return 0 if index is None else int(self.statistics.counts(len(ngram), adjusted)[:][index])

    def context_total(self, context: Sequence[int], adjusted: bool = False) -> int:
        """C(h), the sum of the counts of a context's followers."""
        if (index := self._find(context)) is None:
            return 0
        starts, counts = (
            self._levels[len(context)][0],
            self.statistics.counts(len(context) + 1, adjusted),
        )
        return int(counts[starts[index] : starts[index + 1]].sum())

    def _find(self, ngram: Sequence[int]) -> int | None:
        index = 0
        for (starts, words), word in zip(self._levels, ngram):
            end = starts[index + 1]
            index = bisect_left(words, word, starts[index], end)
            if index == end or words[index] != word:
                return None
        return index
