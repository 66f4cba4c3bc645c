"""Cuts the levels of a trie down to some of their n-grams, whether they hold counts or tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ngram_lm.runtime.arrays.exchange import gather_now
from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.kernels import Bools
from ngram_lm.runtime.tasks.columns import Column, whole
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import AnyLevel, Level, Run
from ngram_lm.storage.trie.tables import TableLevel, Tables


def select(tables: Tables, kept: Sequence[Column], workspace: Workspace) -> Tables:
    """Just the kept n-grams, with their values unchanged. Their prefixes must be kept too.

    So must their suffixes, if the tables have links to those.
    """
    vocabulary, ids = tables.vocabulary.subset(kept[0][:])
    levels, suffixes = list[TableLevel](), list[Column]()
    new_ids, places_below = map(workspace.allocator.keep, (ids, np.zeros(1, np.uint32)))
    for level, *masks in zip(tables.levels, [np.ones(1, np.bool_), *kept], kept):
        selected = cut_down(level, masks, workspace)
        if len(vocabulary) < len(ids):
            selected.words = gather_now(new_ids, selected.words, workspace)
        if tables.suffixes:
            places = workspace.allocator.column(len(level), np.uint32)
            links = Level(level.starts, tables.suffixes[len(levels)])  # In place of the words.
            links = cut_down(links, masks, workspace, places)
            suffixes.append(gather_now(places_below, links.words, workspace))
            places_below = places
        levels.append(selected)
    return replace(tables, vocabulary=vocabulary, levels=levels, suffixes=suffixes or None)


def made_of(words: Bools, levels: Sequence[Level], workspace: Workspace) -> list[Column]:
    """For each level, which of its n-grams have none but these words."""
    masks = [workspace.allocator.keep(words)]
    for level in levels[1:]:
        masks.append(workspace.allocator.column(len(level), np.bool_))
        judge = partial(_judge, level, masks[0], masks[-2], masks[-1])
        workspace.run(judge, level.runs(workspace))
    return masks


def _judge(level: Level, words: Column, contexts: Column, ngrams: Column, run: Run) -> None:
    has_context = contexts[run.contexts].take(owners(level.starts_in(run.contexts)))
    ngrams[run.ngrams] = has_context & whole(words).take(level.words[run.ngrams])


def cut_down(
    level: AnyLevel, masks: Sequence[Column], workspace: Workspace, places: Column | None = None
) -> AnyLevel:
    """Just the contexts and the n-grams that the two masks keep, with their values unchanged.

    `places` gets the new index of each n-gram that is kept.
    """
    runs = level.runs(workspace)
    sizes = workspace.run(partial(_count_kept, masks), runs)
    offsets = np.cumsum([(0, 0), *sizes], axis=0).tolist()
    kept = level.resized(offsets[-1][0], offsets[-1][1], workspace.allocator)
    copy = partial(_copy_kept, level, kept, masks, places)
    workspace.run(copy, list(zip(runs, offsets)), "pruning")
    return kept


def _count_kept(masks: Sequence[Column], run: Run) -> list[int]:
    return [int(np.count_nonzero(mask[span])) for mask, span in zip(masks, run)]


def _copy_kept(
    level: Level,
    kept: Level,
    masks: Sequence[Column],
    places: Column | None,
    job: tuple[Run, list[int]],
) -> None:
    run, firsts = job
    chosen = [np.flatnonzero(mask[span]) for mask, span in zip(masks, run)]
    before = np.cumsum(np.append(False, masks[1][run.ngrams]), dtype=np.uint32) + firsts[1]
    if places is not None:
        places[run.ngrams] = before[:-1]
    for name, column in vars(level).items():
        side = 0 if name in level.by_context else 1
        values = column[run[side]][chosen[side]]
        if name == "starts":
            values = before.take(values - np.uint32(run.ngrams.start))
        getattr(kept, name)[firsts[side] : firsts[side] + len(values)] = values
