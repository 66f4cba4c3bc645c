"""Takes `<unk>`, `<s>` or `</s>` out of the counts, with every n-gram that contains one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ngram_lm.runtime.arrays.exchange import gather
from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.kernels import Bools
from ngram_lm.runtime.tasks.columns import Column
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import ABSENT, Run
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.counter import CountLevel, count_corpus


def count_present(corpus: Corpus, order: int, workspace: Workspace) -> list[CountLevel]:
    """The counts of a corpus, without the words that it calls absent."""
    return without_words(count_corpus(corpus, order, workspace), corpus.absent, workspace)


def without_words(
    levels: list[CountLevel], absent: Sequence[int], workspace: Workspace
) -> list[CountLevel]:
    """The words keep their places among the unigrams, with a count of 0."""
    if not absent:
        return levels
    allocator = workspace.allocator
    counts, ids = levels[0].counts[:].copy(), levels[0].words[:].copy()
    counts[list(absent)], ids[list(absent)] = 0, ABSENT
    kept, places = [replace(levels[0], counts=allocator.keep(counts))], allocator.keep(ids)
    for level in levels[1:]:
        suffixes = gather(places, level.suffixes, workspace)
        selection = _Selection(level, places, suffixes, contexts_are_words=len(kept) == 1)
        runs = level.runs(workspace)
        offsets = np.cumsum([(0, 0), *workspace.run(selection.sizes, runs)], axis=0).tolist()
        contexts, ngrams = offsets[-1]
        selected = CountLevel(
            allocator.column(contexts + 1, np.uint32),
            allocator.column(ngrams, np.uint32),
            allocator.column(ngrams, level.counts.dtype),
            allocator.column(ngrams, np.uint32),
        )
        selected.starts[contexts:] = np.array([ngrams])
        places = allocator.column(len(level), np.uint32)
        workspace.run(_Copy(selection, selected, places), list(zip(runs, offsets)))
        kept.append(selected)
    return kept


@dataclass(frozen=True)
class _Selection:
    """An n-gram is kept if its context and its suffix both are."""

    level: CountLevel
    contexts: Column  # The new index of each context, or ABSENT.
    suffixes: Column  # The same for each n-gram's suffix.
    contexts_are_words: bool  # Then all of them stay, if only without followers.

    def masks(self, run: Run) -> tuple[Bools, Bools]:
        contexts = self.contexts[run.contexts] != ABSENT
        ngrams = contexts.take(owners(self.level.starts_in(run.contexts)))
        return contexts | self.contexts_are_words, ngrams & (self.suffixes[run.ngrams] != ABSENT)

    def sizes(self, run: Run) -> list[int]:
        return [int(np.count_nonzero(mask)) for mask in self.masks(run)]


@dataclass(frozen=True)
class _Copy:
    selection: _Selection
    target: CountLevel
    places: Column  # Gets the new index of each n-gram, or ABSENT.

    def __call__(self, job: tuple[Run, list[int]]) -> None:
        run, (first_context, first_ngram) = job
        level, (contexts, ngrams) = self.selection.level, self.selection.masks(run)
        before = np.cumsum(np.append(False, ngrams), dtype=np.uint32) + np.uint32(first_ngram)
        self.places[run.ngrams] = np.where(ngrams, before[:-1], np.uint32(ABSENT))
        starts = before.take(level.starts[run.contexts][contexts] - np.uint32(run.ngrams.start))
        self.target.starts[first_context : first_context + len(starts)] = starts
        own = slice(first_ngram, int(before[-1]))
        self.target.words[own] = level.words[run.ngrams][ngrams]
        self.target.counts[own] = level.counts[run.ngrams][ngrams]
        self.target.suffixes[own] = self.selection.suffixes[run.ngrams][ngrams]
