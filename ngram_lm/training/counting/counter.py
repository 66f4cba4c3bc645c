"""Counts the n-grams of a corpus: at once if it fits in memory, else in slices that are merged."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise

import numpy as np

from ngram_lm.runtime.arrays.exchange import gather_now
from ngram_lm.runtime.arrays.indexing import scatter, take
from ngram_lm.runtime.arrays.windows import Windows, sort_windows
from ngram_lm.runtime.kernels import U32
from ngram_lm.runtime.tasks.columns import Allocator, Column, Ramp, spans
from ngram_lm.runtime.tasks.machine import return_freed_memory
from ngram_lm.runtime.tasks.workspace import FAN_IN, Workspace
from ngram_lm.storage.trie.growth import GrownLevel, grow_levels, window_lengths
from ngram_lm.storage.trie.level import ABSENT, Level
from ngram_lm.storage.trie.merge import Source, merge_level
from ngram_lm.storage.trie.selection import cut_down, made_of
from ngram_lm.text.lexicon import BOS
from ngram_lm.training.counting.corpus import Corpus

LARGEST_SLICE = 1 << 23  # Tokens. Larger ones would keep the other threads waiting at the end.
_SCAN = 1 << 12


@dataclass
class CountLevel(Level):
    counts: Column  # Raw counts.
    suffixes: Column  # The index of each n-gram, less its first word, in the order below.


def count_corpus(corpus: Corpus, order: int, workspace: Workspace) -> list[CountLevel]:
    """One level for each order. The unigrams are the whole vocabulary, so ids index them."""
    if workspace.allocator.folder is None:
        levels = count_tokens(corpus.tokens[:], order, workspace)
    else:
        levels = merge_counts(_count_slices(corpus.tokens, order, workspace), workspace)
    levels = list_every_word(levels, len(corpus.vocabulary), workspace.allocator)
    return without_words(levels, corpus.absent, workspace)


def without_words(
    levels: list[CountLevel], absent: Sequence[int], workspace: Workspace
) -> list[CountLevel]:
    """Without the n-grams that contain these words, which stay as unigrams with a count of 0."""
    if not absent:
        return levels
    allocator, is_present = workspace.allocator, ~np.isin(levels[0].words[:], absent)
    masks = made_of(is_present, levels, workspace)
    masks[0], places_below = allocator.keep(np.ones_like(is_present)), levels[0].words
    kept = [replace(levels[0], counts=allocator.keep(levels[0].counts[:] * is_present))]
    for level, pair in zip(levels[1:], pairwise(masks)):
        places = allocator.column(len(level), np.uint32)
        kept.append(cut_down(level, pair, workspace, places))
        kept[-1].suffixes = gather_now(places_below, kept[-1].suffixes, workspace)
        places_below = places
    return kept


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
    slots, successors = _successors(windows, workspace)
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


def _successors(windows: Windows, workspace: Workspace) -> tuple[U32, U32]:
    """The slot of each position; and, in place of each slot's position, the slot of the next.

    A window that repeats the one before begins no n-gram, so its successor is not looked up.
    """
    positions, ramp = windows.positions, Ramp(len(windows.positions))
    blocks, slots = spans(len(ramp), 4 * workspace.block), np.zeros(len(ramp) + 1, np.uint32)

    def look_up(block: slice) -> None:
        is_new = windows.shared[block] < windows.depth
        take(slots[1:], positions[block] * is_new, positions[block])

    workspace.run(lambda block: scatter(ramp[block], positions[block], slots), blocks)
    workspace.run(look_up, blocks)
    return slots, positions


def list_every_word(levels: list[CountLevel], size: int, allocator: Allocator) -> list[CountLevel]:
    """Widen the unigrams to a vocabulary of `size` words."""
    seen, counts = levels[0].words[:], np.zeros(size, levels[0].counts.dtype)
    counts[seen] = levels[0].counts[:]
    ids = np.arange(size + 1, dtype=np.uint32)
    columns = ids[[0, -1]], ids[:-1], counts, np.zeros(size, np.uint32)
    widened = [CountLevel(*map(allocator.keep, columns)), *levels[1:]]
    if len(levels) > 1:
        starts = allocator.keep(levels[1].starts[:][np.searchsorted(seen, ids)])
        widened[1] = replace(levels[1], starts=starts, suffixes=levels[1].words)
    return widened


def next_sentence(tokens: Column, position: int) -> int:
    """Where the first sentence from this position on starts; or the end."""
    for start in range(position, len(tokens), _SCAN):
        if len(found := np.flatnonzero(tokens[start : start + _SCAN] == BOS)):
            return start + int(found[0])
    return len(tokens)


def sentence_slices(tokens: Column, size: int) -> Iterator[slice]:
    """Runs of whole sentences, each cut at the first break after `size` tokens."""
    start = 0
    while start < len(tokens):
        stop = next_sentence(tokens, start + size)
        yield slice(start, stop)
        start = stop


def _count_slices(tokens: Column, order: int, workspace: Workspace) -> Iterator[list[CountLevel]]:
    """No slice is being counted while the caller merges, so the two do not share the memory."""
    threads = workspace.threads
    largest = min(workspace.capacity // threads + 1, LARGEST_SLICE)
    turns = -(-len(tokens) // (largest * threads))  # The same number for each thread.
    slices = sentence_slices(tokens, -(-len(tokens) // (turns * threads)))
    count = partial(_count_slice, tokens, order, workspace.allocator, workspace.block)
    while some := list(islice(slices, threads * max(FAN_IN // threads, 4))):
        yield from workspace.run(count, some, "counting")


def _count_slice(
    tokens: Column, order: int, allocator: Allocator, block: int, span: slice
) -> list[CountLevel]:
    return [
        CountLevel(*(allocator.keep(column[:]) for column in vars(level).values()))
        for level in count_tokens(tokens[span], order, Workspace(block=block))
    ]


def merge_counts(tries: Iterable[list[CountLevel]], workspace: Workspace) -> list[CountLevel]:
    """The sum of any number of tries. Their lists are emptied, to free each level once it is used.

    As in an external merge sort, each `FAN_IN` tries of one size are merged as soon as they exist.
    """
    by_size: list[list[list[CountLevel]]] = [[]]
    for trie in tries:
        for size, waiting in enumerate(by_size):
            waiting.append(trie)
            if len(waiting) < FAN_IN:
                break
            trie, by_size[size] = _merge(waiting, workspace), []
        else:
            by_size.append([trie])
    rest = [trie for waiting in by_size for trie in waiting]
    while len(rest) > 1:
        rest[:FAN_IN] = [_merge(rest[:FAN_IN], workspace)]
    return_freed_memory()
    return rest[0]


def _merge(tries: list[list[CountLevel]], workspace: Workspace) -> list[CountLevel]:
    merged: list[CountLevel] = []
    places: list[Column] = [np.zeros(1, np.uint32)] * len(tries)
    # Many tries are a task each. A few may be large, so each of those has all the threads in turn.
    across, within = workspace, workspace.for_one_task()
    if len(tries) < workspace.threads:
        across, within = within, across
    while tries[0]:
        renumber = partial(_renumber_suffixes, within)
        suffixes = across.run(renumber, zip([trie[0].suffixes for trie in tries], places))
        sources = list(map(_as_source, (trie.pop(0) for trie in tries), places, suffixes))
        contexts = len(merged[-1]) if merged else 1
        union = merge_level(sources, contexts, workspace, with_places=bool(tries[0]))
        assert union.summed is not None
        assert union.copied is not None
        merged.append(CountLevel(union.level.starts, union.level.words, union.summed, union.copied))
        places = union.places
        del sources
    return merged


def _renumber_suffixes(workspace: Workspace, job: tuple[Column, Column]) -> Column:
    suffixes, places_below = job
    return gather_now(places_below, suffixes, workspace)


def _as_source(level: CountLevel, contexts: Column, suffixes: Column) -> Source:
    return Source(Level(level.starts, level.words), contexts, level.counts, suffixes)
