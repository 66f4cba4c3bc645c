"""N-gram counts as users hold them."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ngram_lm.api.model import Model
from ngram_lm.errors import OptionError, whole_number
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.reader import Sentence, Text
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training import smoothing as methods
from ngram_lm.training.counting.addition import add
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.count_files import read_counts
from ngram_lm.training.counting.counter import CountLevel
from ngram_lm.training.counting.finding import count_finder
from ngram_lm.training.counting.listing import as_lines, count_file_writer, most_frequent
from ngram_lm.training.counting.options import CountOptions, Thresholds
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.estimation import estimate

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Counts:
    """The raw count of every n-gram up to an order. Counts can be added, saved and pickled."""

    __iter__ = None  # Or `__getitem__` would pass for a sequence's.

    def __init__(self, statistics: Statistics, text_options: TextOptions) -> None:
        self.statistics = statistics  # For the package's own use.
        self._text_options = text_options  # How a `dev` text is read.

    @property
    def order(self) -> int:
        return self.statistics.order

    @property
    def vocabulary(self) -> Vocabulary:
        return self.statistics.corpus.vocabulary

    def __repr__(self) -> str:
        return f"<Counts: order {self.order}, {sum(map(len, self.statistics.levels)):,} n-grams>"

    def __getitem__(self, ngram: Sentence) -> int:
        """0 for an n-gram that never occurred."""
        return self._find(ngram)

    @cached_property
    def _find(self) -> Callable[[Sentence], int]:
        return count_finder(self.statistics)

    def __contains__(self, ngram: Sentence) -> bool:
        return self[ngram] > 0

    def __add__(self, other: "Counts") -> "Counts":
        """The counts of both texts together."""
        if not isinstance(other, Counts):
            return NotImplemented
        return Counts(add(self.statistics, other.statistics), self._text_options)

    def __radd__(self, other: int) -> "Counts":
        """For `sum`, which starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.statistics.corpus, self.statistics.levels, self._text_options)

    def most_common(self, order: int | None = None, k: int | None = None) -> list[tuple[str, int]]:
        """The k most frequent n-grams of an order, by default all those of the highest."""
        order = self.order if order is None else whole_number(order, "the order", 1, self.order)
        k = None if k is None else whole_number(k, "the number of n-grams", least=0)
        levels = self.statistics.levels[:order]
        ngrams, counts = most_frequent(levels[-1], k)
        lines = as_lines(levels, self.vocabulary, ngrams).decode().split("\n")
        return list(zip(lines, counts.tolist()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a count file, compressed if its name ends in .gz, .bz2, .xz or .zst."""
        with count_file_writer(path) as write:
            write(self.statistics)

    def estimate(
        self,
        smoothing: str = methods.DEFAULT,
        *,
        order: int | None = None,
        prune: Thresholds = None,
        dev: Text | None = None,
        closed_vocabulary: bool = False,
        bos: bool = True,
        eos: bool = True,
        compact: bool = False,
    ) -> Model:
        """A model of this order or a lower one, without counting again."""
        counting = CountOptions(
            self.order if order is None else order,
            prune,
            dev,
            text=self._text_options,
            closed_vocabulary=closed_vocabulary,
            bos=bos,
            eos=eos,
        )
        if counting.order > self.order:
            raise OptionError(f"the n-grams were counted only up to order {self.order}")
        smoother, own = methods.smoother_for(smoothing), self.statistics
        smoother.check_inputs(has_text=len(own.corpus.tokens) > 0, has_dev=dev is not None)
        statistics = counting.statistics(own.corpus, own.levels[: counting.order], own.workspace)
        packed = pack(estimate(smoother, statistics, keep_suffixes=compact), own.workspace, compact)
        return Model(in_memory(packed, own.workspace).described(tokenizer=own.corpus.tokenizer))


def _unpickled(corpus: Corpus, levels: list[CountLevel], text_options: TextOptions) -> Counts:
    return Counts(Statistics(corpus, levels, len(levels), Workspace.local()), text_options)


def count(
    corpus: Text,
    order: int = 3,
    *,
    vocab: Text | None = None,
    vocab_format: str | None = None,
    min_count: int | None = None,
    max_vocab: int | None = None,
    counts: bool = False,
    bos: bool = True,
    eos: bool = True,
    threads: int | None = None,
    progress: bool = False,
    **text_options: "Unpack[TextKeywords]",
) -> Counts:
    """Count the n-grams of every order up to `order`, in memory."""
    text = TextOptions(**text_options)
    counting = CountOptions(
        order,
        vocab=vocab,
        vocab_format=vocab_format,
        min_count=min_count,
        max_vocab=max_vocab,
        text=text,
        counts=counts,
        bos=bos,
        eos=eos,
    )
    return Counts(counting.gather(corpus, Workspace.local(threads, progress)), text)


def load_counts(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    order: int | None = None,
    *,
    vocab: Text | None = None,
    vocab_format: str | None = None,
    min_count: int | None = None,
    max_vocab: int | None = None,
    threads: int | None = None,
    progress: bool = False,
    **text_options: "Unpack[TextKeywords]",
) -> Counts:
    """Read count files into memory and sum them, by default up to the highest order they have.

    The text options say how the counted text was read, which a count file does not.
    """
    text, workspace = TextOptions(**text_options), Workspace.local(threads, progress)
    counting = CountOptions(
        1 if order is None else order,
        vocab=vocab,
        vocab_format=vocab_format,
        min_count=min_count,
        max_vocab=max_vocab,
        text=text,
        counts=True,
    )
    highest = None if order is None else counting.order
    corpus, levels = read_counts(paths, highest, text, counting.choice, workspace)
    return Counts(Statistics(corpus, levels, len(levels), workspace), text)
