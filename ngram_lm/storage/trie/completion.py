"""Suffix links for tables, and the n-grams that a pruned or edited file leaves out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from ngram_lm.errors import damaged
from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.arrays.windows import sort_windows
from ngram_lm.runtime.kernels import AHEAD, F32, U32, Out, kernel
from ngram_lm.runtime.kernels.instructions import prefetch
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.growth import grow_levels, window_lengths
from ngram_lm.storage.trie.level import ABSENT, Level, Run, spell
from ngram_lm.storage.trie.merge import Source, merge_level
from ngram_lm.storage.trie.search import Index
from ngram_lm.storage.trie.tables import TableLevel, Tables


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


def checked_suffix_links(levels: Sequence[Level], workspace: Workspace) -> list[U32]:
    """For levels that list every suffix, unless a file's header was wrong to say so."""
    links = suffix_links(levels, workspace)
    if any(column.max(initial=0) == ABSENT for column in links):
        raise damaged(
            "the model", "it claims to list the suffix of every n-gram, but some are missing"
        )
    return links


def back_off(level: TableLevel, suffixes: U32, lower: F32, run: Run) -> None:
    """The back-off rule for whole tables: a NaN probability p(w|h) becomes b(h) p(w|h').

    `lower` has the log10 probabilities of the order below. Each n-gram thus costs one read, where
    scoring would search every order for it.
    """
    contexts, weights = owners(level.starts_in(run.contexts)), level.log10_backoffs[run.contexts]
    _back_off(contexts, weights, suffixes[run.ngrams], lower, level.log10_probs[run.ngrams])


@kernel
def _back_off(
    contexts: U32, log10_backoffs: F32, suffixes: U32, lower: F32, log10_probs: Out[F32]
) -> None:
    """An n-gram that has a probability may lack its suffix."""
    last = np.uint64(len(lower) - 1)
    for i in range(len(log10_probs)):
        prefetch(lower, suffixes[np.uint64(min(i + 2 * AHEAD, len(suffixes) - 1))])
        backed_off = log10_backoffs[contexts[i]] + lower[min(np.uint64(suffixes[i]), last)]
        backed_off = min(backed_off, np.float32(0))
        log10_probs[i] = backed_off if np.isnan(log10_probs[i]) else log10_probs[i]


def fill_gaps(levels: Sequence[TableLevel], workspace: Workspace) -> int:
    """Back off for each n-gram that `with_ngrams` added. Returns how many there were."""
    gaps = sum(int(np.isnan(level.log10_probs[:]).sum()) for level in levels)
    for below, level, suffixes in zip(levels, levels[1:], suffix_links(levels, workspace)[1:]):
        fill = partial(back_off, level, suffixes, below.log10_probs[:])
        workspace.at_home().run(fill, level.runs(workspace))
    return gaps


def suffixes_of(places: U32) -> list[U32]:
    """The shorter suffixes of n-grams that are given as `spell` gives them."""
    return [places[first:] for first in range(1, len(places))]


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
    suffixes = [suffix for places in needy for suffix in suffixes_of(places)]
    levels = with_ngrams(tables.levels, suffixes, workspace)
    fill_gaps(levels, workspace)
    return replace(tables, levels=levels)


def with_ngrams(
    levels: Sequence[TableLevel], ngrams: list[U32], workspace: Workspace
) -> list[TableLevel]:
    """Add n-grams, given as `spell` gives them, and their prefixes. New probabilities are NaN."""
    stop = len(levels[0])
    rows = [np.pad(places.T, ((0, 0), (1, 0)), constant_values=stop).ravel() for places in ngrams]
    tokens = np.concatenate(rows)
    starts = np.flatnonzero(tokens == stop).astype(np.uint32) + np.uint32(1)
    windows = sort_windows(tokens, starts, len(levels), stop, stop, workspace)

    extended: list[TableLevel] = []
    places_below = [np.zeros(1, np.uint32)] * 2
    grown_levels = grow_levels(windows, window_lengths(windows, workspace), workspace)
    for place, (own, grown) in enumerate(zip(levels, grown_levels)):
        added = Level(grown.starts, tokens[windows.positions[grown.first_slots] + place])
        contexts = len(extended[-1]) if extended else 1
        union = merge_level(list(map(Source, (own, added), places_below)), contexts, workspace)
        probs, backoffs = (
            np.full(len(union.level), np.nan, np.float32),
            np.zeros(contexts, np.float32),
        )
        probs[union.places[0][:]] = own.log10_probs[:]
        backoffs[places_below[0]] = own.log10_backoffs[:]
        extended.append(TableLevel(union.level.starts, union.level.words, probs, backoffs))
        places_below = [places[:] for places in union.places]
    return extended
