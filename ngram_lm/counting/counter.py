"""Counts the n-grams of a corpus: at once if it fits in memory, else in slices that are merged."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from ngram_lm.arrays.indexing import scatter, take
from ngram_lm.arrays.windows import sort_windows
from ngram_lm.counting.corpus import Corpus
from ngram_lm.kernels import U32
from ngram_lm.tasks.columns import Allocator, Column, Ramp, discard, spans
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS
from ngram_lm.trie.growth import GrownLevel, grow_levels, window_lengths
from ngram_lm.trie.level import ABSENT, Level
from ngram_lm.trie.merge import Part, Source, merge_level

_LARGEST_SLICE = 1 << 23  # Tokens. Larger ones would keep the other threads waiting at the end.


@dataclass
class CountLevel(Level):
    counts: Column  # Raw counts.
    suffixes: Column  # The index of each n-gram, less its first word, in the order below.


def count_corpus(corpus: Corpus, order: int, workspace: Workspace) -> list[CountLevel]:
    """One level for each order. The unigrams are the whole vocabulary, so ids index them."""
    if workspace.allocator.folder is None:
        levels = count_tokens(corpus.tokens[:], order, workspace)
    else:
        count = partial(_count_slice, corpus.tokens, order, workspace.allocator, workspace.block)
        size = min(
            min(len(corpus.tokens), workspace.capacity) // workspace.threads + 1, _LARGEST_SLICE
        )
        slices = workspace.run(count, _slices(corpus.breaks, size), "counting")
        levels = _merge(slices, workspace)
    return list_every_word(levels, len(corpus.vocabulary), workspace.allocator)


def count_tokens(
    tokens: U32, order: int, workspace: Workspace, trace: Callable[[U32], None] | None = None
) -> list[CountLevel]:
    """Count in memory. The unigrams are just the words that occur.

    For each order in turn, `trace` gets the n-gram that starts at each position, or ABSENT.
    """
    alphabet = int(tokens.max(initial=0)) + 1
    windows = sort_windows(tokens, Ramp(len(tokens)), order, alphabet, BOS, workspace)
    lengths = window_lengths(windows, workspace)
    seen = tokens[windows.positions[windows.shared == 0]]
    slots, successors = _follow(windows.positions, workspace)
    if trace is None:
        slots = slots[:0].copy()

    def link(grown: GrownLevel, below: GrownLevel, words: U32, span: slice) -> None:
        """An n-gram's suffix starts one token later, and has the same last word."""
        suffixes = grown.first_slots[span]
        below.nodes_of(take(successors, suffixes), suffixes)
        take(levels[-1].words[:], suffixes, words[span])

    levels: list[CountLevel] = []
    below = None
    for grown in grow_levels(windows, lengths, workspace):
        if below is None:
            words, grown.first_slots[:] = seen, 0
        else:
            words = np.empty_like(grown.counts)
            workspace.run(
                partial(link, grown, below, words), spans(len(words), 2 * workspace.block)
            )
        levels.append(CountLevel(grown.starts, words, grown.counts, grown.first_slots))
        below = grown
        if trace is not None:
            nodes = np.empty(len(tokens), np.uint32)
            grown.nodes_of(slots[:-1], nodes)
            nodes[lengths[slots[:-1]] < len(levels)] = ABSENT
            trace(nodes)
    return levels


def _follow(positions: U32, workspace: Workspace) -> tuple[U32, U32]:
    """The slot of each position; and, in place of each slot's position, the slot of the next."""
    blocks, ramp = spans(len(positions), 4 * workspace.block), Ramp(len(positions))
    slots = np.zeros(len(positions) + 1, np.uint32)
    workspace.run(lambda block: scatter(ramp[block], positions[block], slots), blocks)
    workspace.run(lambda block: take(slots[1:], positions[block], positions[block]), blocks)
    return slots, positions


def list_every_word(levels: list[CountLevel], size: int, allocator: Allocator) -> list[CountLevel]:
    """Widen the unigrams to a vocabulary of `size` words."""
    seen, counts = levels[0].words[:], np.zeros(size, np.uint32)
    counts[seen] = levels[0].counts[:]
    ids = np.arange(size + 1, dtype=np.uint32)
    columns = ids[[0, -1]], ids[:-1], counts, np.zeros(size, np.uint32)
    widened = [CountLevel(*map(allocator.keep, columns)), *levels[1:]]
    if len(levels) > 1:
        starts = allocator.keep(levels[1].starts[:][np.searchsorted(seen, ids)])
        widened[1] = replace(levels[1], starts=starts, suffixes=levels[1].words)
    return widened


def _slices(breaks: list[int], size: int) -> list[slice]:
    """Runs of whole sentences, cut at the first break after every `size` tokens."""
    cuts = {breaks[bisect_left(breaks, mark)] for mark in range(0, breaks[-1], size)}
    return [slice(*pair) for pair in pairwise(sorted({*cuts, breaks[-1]}))]


def _count_slice(
    tokens: Column, order: int, allocator: Allocator, block: int, span: slice
) -> list[CountLevel]:
    return [
        CountLevel(*(allocator.keep(column[:]) for column in vars(level).values()))
        for level in count_tokens(tokens[span], order, Workspace(block=block))
    ]


def _merge(slices: list[list[CountLevel]], workspace: Workspace) -> list[CountLevel]:
    allocator = workspace.allocator
    merged: list[CountLevel] = []
    places: list[Column] = [np.zeros(1, np.uint32)] * len(slices)
    for levels in zip(*slices):
        sources = list(map(Source, levels, places))
        union = merge_level(sources, len(merged[-1]) if merged else 1, workspace)
        suffixes = workspace.run(partial(_place_suffixes, allocator), list(zip(levels, places)))
        sums, links = (allocator.column(len(union.level), np.uint32) for _ in range(2))
        total = CountLevel(union.level.starts, union.level.words, sums, links)
        counts = [level.counts for level in levels]
        workspace.run(partial(_add_up, union.places, counts, suffixes, total), union.parts)
        discard(*places, *suffixes, *(x for level in levels for x in vars(level).values()))
        merged.append(total)
        places = union.places
    discard(*places)
    return merged


def _place_suffixes(allocator: Allocator, job: tuple[CountLevel, Column]) -> Column:
    level, places_below = job
    return allocator.keep(take(places_below[:], level.suffixes[:]))


def _add_up(
    places: list[Column],
    counts: list[Column],
    suffixes: list[Column],
    total: CountLevel,
    part: Part,
) -> None:
    sums, links = np.zeros((2, part.union.stop - part.union.start), np.uint32)
    for own_places, own_counts, own_suffixes, span in zip(places, counts, suffixes, part.sources):
        found = own_places[span] - np.uint32(part.union.start)
        scatter(take(sums, found) + own_counts[span], found, sums)
        scatter(own_suffixes[span], found, links)
    total.counts[part.union], total.suffixes[part.union] = sums, links
