"""N-gram counts as users hold them."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ngram_lm.api.keywords import FOR_TEXT, taking
from ngram_lm.api.model import Model
from ngram_lm.errors import OptionError, whole_number
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.ensemble.parts import Contents
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Sentence, Text
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training import smoothing as methods
from ngram_lm.training.counting.addition import add
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.count_files import read_counts
from ngram_lm.training.counting.counter import CountLevel
from ngram_lm.training.counting.finding import count_finder
from ngram_lm.training.counting.listing import as_lines, count_file_writer, most_frequent
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.gathering import (
    as_statistics,
    gather_statistics,
    word_choice,
)
from ngram_lm.training.options import (
    FOR_ESTIMATING,
    FOR_WORDS,
    TrainOptions,
)
from ngram_lm.training.smoothing.estimation import estimate
from ngram_lm.training.smoothing.smoother import Smoother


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
        name = "the first argument is the order and not k=, so it"
        order = self.order if order is None else whole_number(order, name, 1, self.order)
        k = None if k is None else whole_number(k, "the number of n-grams", least=0)
        levels = self.statistics.levels[:order]
        ngrams, counts = most_frequent(levels[-1], k)
        lines = as_lines(levels, self.vocabulary, ngrams).decode().split("\n")
        return list(zip(lines, counts.tolist()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a count file, compressed if its name ends in .gz, .bz2, .xz or .zst."""
        with count_file_writer(path) as write:
            write(self.statistics)

    @taking(*FOR_ESTIMATING, "compact")
    def estimate(
        self, smoothing: str = TrainOptions.smoothing, *, order: int | None = None, **options: Any
    ) -> Model:
        """A model of this order or a lower one. Only an ensemble counts the text again."""
        order = self.order if order is None else order
        chosen = TrainOptions(order=order, text=self._text_options, **options)
        if chosen.order > self.order:
            raise OptionError(f"the n-grams were counted only up to order {self.order}")
        smoother, own = methods.smoother_for(smoothing), self.statistics
        corpus, workspace = own.corpus, own.workspace
        if chosen.ensemble_flag:
            contents = _ensemble(corpus, chosen, smoother, workspace)
        else:
            smoother.check_inputs(has_text=len(corpus.tokens) > 0, has_dev=chosen.dev is not None)
            statistics = as_statistics(chosen, corpus, own.levels[: chosen.order], workspace)
            contents = estimate(smoother, statistics, keep_suffixes=chosen.compact)
        storage = in_memory(pack(contents, workspace, chosen.compact), workspace)
        return Model(storage.described(tokenizer=corpus.tokenizer))


def _ensemble(
    corpus: Corpus, options: TrainOptions, smoother: Smoother, workspace: Workspace
) -> Contents:
    """Its parts start from the whole text, so the markers that the counts lack become options."""
    from ngram_lm.scoring.ensemble.training import EnsembleTrainer

    if not len(corpus.tokens):
        raise OptionError(
            f"{options.ensemble_flag} is fitted on the text itself, which counts from files lack"
        )
    bos, eos = options.bos and BOS not in corpus.absent, options.eos and EOS not in corpus.absent
    corpus, options = replace(corpus, absent=()), replace(options, bos=bos, eos=eos)
    return EnsembleTrainer(corpus, options, workspace).train(corpus, smoother, options.order)


def _unpickled(corpus: Corpus, levels: list[CountLevel], text_options: TextOptions) -> Counts:
    return Counts(Statistics(corpus, levels, len(levels), Workspace.local()), text_options)


@taking(*FOR_WORDS, "counts", "bos", "eos", *FOR_TEXT)
def count(
    corpus: Text,
    order: int = TrainOptions.order,
    *,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Counts:
    """Count the n-grams of every order up to `order`, in memory."""
    chosen = TrainOptions.of(order=order, **options)
    return Counts(
        gather_statistics(chosen, corpus, Workspace.local(threads, progress)), chosen.text
    )


@taking(*FOR_WORDS, *FOR_TEXT)
def load_counts(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    order: int | None = None,
    *,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Counts:
    """Read count files into memory and sum them, by default up to the highest order they have.

    The text options say how the counted text was read, which a count file does not.
    """
    chosen = TrainOptions.of(order=1 if order is None else order, counts=True, **options)
    highest, workspace = order and chosen.order, Workspace.local(threads, progress)
    corpus, levels = read_counts(paths, highest, chosen.text, word_choice(chosen), workspace)
    return Counts(Statistics(corpus, levels, len(levels), workspace), chosen.text)
