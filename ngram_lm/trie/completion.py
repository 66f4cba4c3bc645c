"""Suffix links for tables, and the n-grams that a pruned or edited file leaves out."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ngram_lm.arrays.groups import owners
from ngram_lm.arrays.indexing import take
from ngram_lm.arrays.windows import sort_windows
from ngram_lm.kernels import F64, U32
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.trie.growth import grow_levels, window_lengths
from ngram_lm.trie.level import ABSENT, Level, Run, spell
from ngram_lm.trie.merge import Source, merge_level
from ngram_lm.trie.search import Index, locate
from ngram_lm.trie.tables import TableLevel, Tables


def translate(level: Level, contexts: U32, words: U32, into: Level, workspace: Workspace) -> U32:
    """Each n-gram's counterpart in another level, given those of its context and of every word."""
    found, index = np.empty(len(level), np.uint32), Index(into, workspace)

    def search(run: Run) -> None:
        own_contexts = take(contexts[run.contexts], owners(level.starts_in(run.contexts)))
        found[run.ngrams] = index.find(own_contexts, take(words, level.words[run.ngrams]))

    workspace.run(search, level.runs(workspace))
    return found


def suffix_links(levels: Sequence[Level], workspace: Workspace) -> list[U32]:
    """For each n-gram, its suffix in the order below, or ABSENT."""
    same_words = levels[0].words[:]
    links = [np.zeros(len(same_words), np.uint32), *(level.words[:] for level in levels[1:2])]
    for below, level in pairwise(levels[1:]):
        links.append(translate(level, links[-1], same_words, below, workspace))
    return links


def fill_gaps(levels: Sequence[TableLevel]) -> int:
    """Replace each NaN probability by the backed-off one. Returns how many there were."""
    filled, indexes = 0, list(map(Index, levels[1:-1]))
    for order, level in enumerate(levels, 1):
        if len(gaps := np.flatnonzero(np.isnan(level.log10_probs[:])).astype(np.uint32)):
            backed_off = _backed_off(levels, indexes, spell(levels[:order], gaps))
            level.log10_probs[:][gaps] = np.minimum(backed_off, 0)
            filled += len(gaps)
    return filled


def _backed_off(levels: Sequence[TableLevel], indexes: list[Index], places: U32) -> F64:
    log10_probs = levels[0].log10_probs[:][places[-1]].astype(np.float64)
    for order in range(2, len(places) + 1):
        level, contexts = levels[order - 1], locate(indexes, places[-order:-1])
        is_known = contexts != ABSENT
        log10_probs[is_known] += level.log10_backoffs[:][contexts[is_known]]
        if order < len(places):
            ngrams = indexes[order - 2].find(contexts, places[-1])
            log10_probs[ngrams != ABSENT] = level.log10_probs[:][ngrams[ngrams != ABSENT]]
    return log10_probs


def with_suffixes(tables: Tables, workspace: Workspace) -> Tables:
    """The same distribution, with every suffix of a listed n-gram listed."""
    if tables.description.lists_suffixes:
        return tables
    tables = tables.contiguous(workspace).described(lists_suffixes=True)
    needy = [
        spell(tables.levels[:order], np.flatnonzero(links == ABSENT).astype(np.uint32))
        for order, links in enumerate(suffix_links(tables.levels, workspace), 1)
    ]
    if not any(places.size for places in needy):
        return tables
    suffixes = [places[first:] for places in needy for first in range(1, len(places))]
    levels = graft(tables.levels, suffixes, workspace)
    fill_gaps(levels)
    return replace(tables, levels=levels)


def graft(
    levels: Sequence[TableLevel], ngrams: list[U32], workspace: Workspace
) -> list[TableLevel]:
    """Add n-grams, given as `spell` gives them, and their prefixes. New probabilities are NaN."""
    stop = len(levels[0])
    rows = [np.pad(places.T, ((0, 0), (1, 0)), constant_values=stop).ravel() for places in ngrams]
    tokens = np.concatenate(rows)
    starts = np.flatnonzero(tokens == stop).astype(np.uint32) + np.uint32(1)
    windows = sort_windows(tokens, starts, len(levels), stop, stop, workspace)

    grafted: list[TableLevel] = []
    places_below = [np.zeros(1, np.uint32)] * 2
    grown_levels = grow_levels(windows, window_lengths(windows, workspace), workspace)
    for place, (own, grown) in enumerate(zip(levels, grown_levels)):
        added = Level(grown.starts, tokens[windows.positions[grown.first_slots] + place])
        contexts = len(grafted[-1]) if grafted else 1
        union = merge_level(list(map(Source, (own, added), places_below)), contexts, workspace)
        probs, backoffs = (
            np.full(len(union.level), np.nan, np.float32),
            np.zeros(contexts, np.float32),
        )
        probs[union.places[0][:]] = own.log10_probs[:]
        backoffs[places_below[0]] = own.log10_backoffs[:]
        grafted.append(TableLevel(union.level.starts, union.level.words, probs, backoffs))
        places_below = [places[:] for places in union.places]
    return grafted
