"""N-gram counts as users hold them."""

from bisect import bisect_left
from dataclasses import replace
from typing import TYPE_CHECKING

from ngram_lm import smoothing as methods
from ngram_lm.counting.held_out import read_held_out
from ngram_lm.counting.listing import as_lines, most_frequent
from ngram_lm.counting.statistics import Statistics
from ngram_lm.errors import InputError, OptionError
from ngram_lm.model import Model
from ngram_lm.reading.options import TextKeywords, TextOptions
from ngram_lm.reading.phrases import phrase_tokens
from ngram_lm.reading.reader import Sentence, Text
from ngram_lm.smoothing.estimation import estimate
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.tasks.caching import cached_property
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.trainer import CountOptions, Thresholds

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Counts:
    """The raw count of every n-gram up to an order, with `<s>` and `</s>` around each sentence."""

    __iter__ = None  # Or `__getitem__` would pass for a sequence's.

    def __init__(self, statistics: Statistics, counting: CountOptions) -> None:
        self._statistics, self._counting = statistics, counting

    @property
    def order(self) -> int:
        return self._statistics.order

    @property
    def vocabulary(self) -> Vocabulary:
        return self._statistics.corpus.vocabulary

    def __repr__(self) -> str:
        return f"<Counts: order {self.order}, {sum(map(len, self._statistics.levels)):,} n-grams>"

    def __getitem__(self, ngram: Sentence) -> int:
        """0 for an n-gram that never occurred."""
        tokens = phrase_tokens(ngram, self._statistics.corpus.tokenizer)
        if not 1 <= len(tokens) <= self.order:
            raise InputError(
                f"n-grams of 1 to {self.order} tokens were counted, not of {len(tokens)}"
            )
        ngram_index = 0
        for (starts, words), token in zip(self._searchable, tokens):
            word, end = self.vocabulary.id_of.get(token, -1), starts[ngram_index + 1]
            ngram_index = bisect_left(words, word, starts[ngram_index], end)
            if ngram_index == end or words[ngram_index] != word:
                return 0
        return self._statistics.levels[len(tokens) - 1].counts[:].item(ngram_index)

    @cached_property
    def _searchable(self) -> list[tuple[memoryview, memoryview]]:
        return [(level.starts[:].data, level.words[:].data) for level in self._statistics.levels]

    def __contains__(self, ngram: Sentence) -> bool:
        return self[ngram] > 0

    def most_common(self, order: int | None = None, k: int | None = None) -> list[tuple[str, int]]:
        """The k most frequent n-grams of an order, by default all those of the highest."""
        order = self.order if order is None else order
        if not 1 <= order <= self.order:
            raise OptionError(f"the order must be from 1 to {self.order}, not {order}")
        if k is not None and k < 0:
            raise OptionError(f"the number of n-grams cannot be {k}")
        levels = self._statistics.levels[:order]
        ngrams, counts = most_frequent(levels[-1], k)
        lines = as_lines(levels, self.vocabulary, ngrams).decode().split("\n")
        return list(zip(lines, counts.tolist()))

    def estimate(
        self,
        smoothing: str = methods.DEFAULT,
        *,
        order: int | None = None,
        prune: Thresholds = None,
        dev: Text | None = None,
    ) -> Model:
        """A model of this order or a lower one, without counting again."""
        counting = replace(
            self._counting, order=self.order if order is None else order, prune=prune
        )
        if counting.order > self.order:
            raise OptionError(f"the n-grams were counted only up to order {self.order}")
        statistics = replace(self._statistics, order=counting.order, prune=counting.thresholds)
        if dev is not None:
            statistics = statistics.with_dev(read_held_out(dev, counting.text, statistics.corpus))
        tables = estimate(methods.smoother_for(smoothing), statistics)
        return Model(in_memory(pack(tables, statistics.workspace), statistics.workspace))


def count(
    corpus: Text,
    order: int = 3,
    *,
    vocab: Text | None = None,
    min_count: int | None = None,
    max_vocab: int | None = None,
    threads: int | None = None,
    progress: bool = False,
    **text_options: "Unpack[TextKeywords]",
) -> Counts:
    """Count the n-grams of every order up to `order`, in memory."""
    counting = CountOptions(
        order, None, None, vocab, min_count, max_vocab, TextOptions(**text_options)
    )
    workspace = Workspace.local(threads, progress)
    return Counts(counting.count(counting.read(corpus, workspace), workspace), counting)
