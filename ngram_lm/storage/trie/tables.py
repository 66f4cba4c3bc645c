"""The one kind of model: back-off tables on the trie, whatever method or file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ngram_lm.runtime.arrays.exchange import gather
from ngram_lm.runtime.tasks.columns import Column, dense, whole
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.level import Level, Run
from ngram_lm.text.vocabulary import Vocabulary


@dataclass
class TableLevel(Level):
    """float32, with -inf for a probability or a weight of 0."""

    log10_probs: Column  # Of each n-gram.
    log10_backoffs: Column  # Of each context.


@dataclass(frozen=True)
class Tables:
    """Every prefix of a listed n-gram is listed. Unigram i is word i."""

    vocabulary: Vocabulary
    levels: list[TableLevel]
    description: Description
    # For each level, its n-grams' suffixes in the level below. Only training may supply them.
    suffixes: list[Column] | None = None
    were_compact: bool = False  # Whether they were listed from that layout.
    are_split: bool = False  # Whether an ensemble weighs the unigrams apart from the rest.

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def ngrams(self) -> list[int]:
        """How many are listed, by order."""
        return [self.description.listed_words(len(self.vocabulary)), *map(len, self.levels[1:])]

    def described(self, **changes: Any) -> "Tables":
        return replace(self, description=replace(self.description, **changes))

    def contiguous(self, workspace: Workspace) -> "Tables":
        """In memory and in plain arrays, as searches need them."""
        levels = [TableLevel(*workspace.run(dense, vars(level).values())) for level in self.levels]
        return replace(self, levels=levels)


def select(tables: Tables, kept: Sequence[Column], workspace: Workspace) -> Tables:
    """Just the kept n-grams, with their values unchanged. Their prefixes must be kept too.

    So must their suffixes, if the tables have links to those.
    """
    allocator = workspace.allocator
    vocabulary, ids = tables.vocabulary.subset(kept[0][:])
    new_ids = allocator.keep(ids)
    levels, suffixes = list[TableLevel](), list[Column]()
    new_places = allocator.keep(np.zeros(1, np.uint32))  # Of the n-grams of the level below.
    for level, *masks in zip(tables.levels, [np.ones(1, np.bool_), *kept], kept):
        runs = level.runs(workspace)
        sizes = workspace.run(partial(_count_kept, masks), runs)
        offsets = np.cumsum([(0, 0), *sizes], axis=0).tolist()
        contexts, ngrams = offsets[-1]
        selected = TableLevel(
            allocator.column(contexts + 1, np.uint32),
            allocator.column(ngrams, np.uint32),
            allocator.column(ngrams, np.float32),
            allocator.column(contexts, np.float32),
        )
        selected.starts[contexts:] = np.array([ngrams])
        copy = partial(_copy_kept, level, selected, masks, new_ids)
        workspace.run(copy, list(zip(runs, offsets)), "pruning")
        if tables.suffixes:
            links = gather(new_places, tables.suffixes[len(levels)], workspace)
            new_places = allocator.column(len(level), np.uint32)
            suffixes.append(allocator.column(ngrams, np.uint32))
            copy = partial(_copy_links, links, suffixes[-1], masks[1], new_places)
            workspace.run(copy, list(zip(runs, offsets)))
        levels.append(selected)
    return replace(tables, vocabulary=vocabulary, levels=levels, suffixes=suffixes or None)


def _count_kept(masks: list[Column], run: Run) -> list[int]:
    return [int(np.count_nonzero(mask[span])) for mask, span in zip(masks, run)]


def _copy_kept(
    level: TableLevel,
    selected: TableLevel,
    masks: list[Column],
    new_ids: Column,
    job: tuple[Run, list[int]],
) -> None:
    run, (first_context, first_ngram) = job
    contexts, ngrams = (np.flatnonzero(mask[span]) for mask, span in zip(masks, run))
    to_contexts = slice(first_context, first_context + len(contexts))
    to_ngrams = slice(first_ngram, first_ngram + len(ngrams))
    kept_before = np.cumsum(np.append(False, masks[1][run.ngrams]), dtype=np.uint32)
    starts = level.starts[run.contexts][contexts] - np.uint32(run.ngrams.start)
    selected.starts[to_contexts] = kept_before.take(starts) + np.uint32(first_ngram)
    selected.log10_backoffs[to_contexts] = level.log10_backoffs[run.contexts][contexts]
    selected.words[to_ngrams] = whole(new_ids).take(level.words[run.ngrams][ngrams])
    selected.log10_probs[to_ngrams] = level.log10_probs[run.ngrams][ngrams]


def _copy_links(
    links: Column, selected: Column, mask: Column, new_places: Column, job: tuple[Run, list[int]]
) -> None:
    run, (_, first) = job
    is_kept = mask[run.ngrams]
    new_places[run.ngrams] = np.cumsum(is_kept) - is_kept + first
    selected[first : first + int(np.count_nonzero(is_kept))] = links[run.ngrams][is_kept]
