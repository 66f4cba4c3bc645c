"""Finds a context's follower by its word, with one cache line and hardly a branch.

The index is a hash table in lines of sixteen slots, half of them used. A slot holds a hash of the
context and the word, the tag, plus the follower's rank. That gives a guess, which is confirmed on
the n-gram's word. About one line in a hundred is full and may have lost some followers; there, a
binary search corrects a wrong guess.

So that it can be built in parts, each block of n-grams has lines of its own, for the contexts that
start in it. The index begins with a directory of those.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ngram_lm.runtime.arrays.groups import group
from ngram_lm.runtime.kernels import I64, U8, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import between, choose, trailing_zeros
from ngram_lm.runtime.tasks.columns import Column, dense, item, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import Level

LINE = 16

_BLOCK_BITS = 12
_BLOCKS_AT_A_TIME = 64
_FOR_CONTEXTS, _FOR_WORDS = np.uint64(0xD6E8FEB86659FD93), np.uint64(0x9E3779B97F4A7C15)
_LAST_SLOT = np.uint64(1 << LINE - 1)


@dataclass(frozen=True)
class IndexPlan:
    """A level's index, made only for the slices that are asked for."""

    level: Level
    run: int  # A context whose followers share a run of this many n-grams is left out.
    lines: Column  # The directory: each block's first line, and the end.
    contexts: Column  # Each block's first context, and the end.

    @classmethod
    def of(cls, level: Level, run: int, workspace: Workspace) -> "IndexPlan":
        totals = np.zeros((2, directory_size(len(level))), np.int64)
        jobs = spans(len(level.starts) - 1, 8 * workspace.block)
        for first, tallies in workspace.run(partial(_tally_blocks, level, run), jobs):
            totals[:, first + 1 : first + 1 + tallies.shape[1]] += tallies
        contexts, lines = totals[0], -(-2 * totals[1] // LINE)
        lines[0] = -(-len(lines) // LINE)  # The directory itself comes first.
        lines, contexts = (counts.cumsum().astype(np.uint32) for counts in (lines, contexts))
        return cls(level, run, workspace.allocator.keep(lines), workspace.allocator.keep(contexts))

    def __len__(self) -> int:
        return LINE * item(self.lines, len(self.lines) - 1)

    def __getitem__(self, span: slice) -> U32:
        """Some whole lines of the index."""
        lines, slots = self.lines[:], np.zeros(span.stop - span.start, np.uint32)
        slots[: len(lines[span])] = lines[span]
        first_line, used = span.start // LINE, np.zeros(len(slots) // LINE, np.uint8)
        first, last = np.searchsorted(lines, [first_line + 1, first_line + len(used)]).tolist()
        bounds = self.contexts[max(first - 1, 0) : last + 1].tolist()
        for start, stop in pairwise([*bounds[:-1:_BLOCKS_AT_A_TIME], bounds[-1]]):
            starts = self.level.starts_in(slice(start, stop))
            words = dense(self.level.words, slice(int(starts[0]), int(starts[-1])))
            _fill(starts, words, self.run, lines, first_line, used, slots)
        return slots


def directory_size(ngrams: int) -> int:
    return (ngrams >> _BLOCK_BITS) + 2


def _tally_blocks(level: Level, run: int, contexts: slice) -> tuple[int, I64]:
    """From which block on; and for each, how many contexts start there and what they list."""
    starts = level.starts_in(contexts)
    first, last = (int(start) >> _BLOCK_BITS for start in starts[[0, -2]])
    tallies = np.zeros((2, last - first + 1), np.int64)
    _tally(starts, run, *tallies)
    return first, tallies


@routine
def in_one_run(first: Any, size: Any, run: int) -> Any:
    """`run` is a power of two, or 0 for runs that hold nothing."""
    return (np.int64(first) & run - 1) + np.int64(size) <= run


@kernel
def _tally(starts: U32, run: int, contexts: Out[I64], listed: Out[I64]) -> None:
    first = 0
    for block in range(len(contexts)):
        limit = ((starts[0] >> _BLOCK_BITS) + block + 1) << _BLOCK_BITS
        last, total = first, 0
        while last < len(starts) - 1 and starts[np.uint64(last)] < limit:
            start = np.int64(starts[np.uint64(last)])
            size = starts[np.uint64(last + 1)] - start
            total += choose(in_one_run(start, size, run), 0, size)
            last += 1
        contexts[block], listed[block], first = last - first, total, last


@routine
def hashed(slots: U32, index: int, first: Any, word: Any) -> tuple[Any, Any]:
    """The line and the tag of a word among the followers from `first` on. No tag is 0."""
    block = np.uint64(index + (np.int64(first) >> _BLOCK_BITS))
    low, high = np.uint64(slots[block]), np.uint64(slots[block + np.uint64(1)])
    mixed = np.uint64(first) * _FOR_CONTEXTS + np.uint64(word) * _FOR_WORDS
    line = low + ((mixed >> np.uint64(32)) * (high - low) >> np.uint64(32))
    return np.int64(line), (np.uint32(mixed) >> 1) + 1


@kernel
def _fill(
    starts: U32, words: U32, run: int, lines: U32, first_line: int, used: Out[U8], slots: Out[U32]
) -> None:
    for context in range(len(starts) - 1):
        first = starts[context]
        if not in_one_run(first, starts[context + 1] - first, run):
            for i in group(starts, context):
                line, tag = hashed(lines, 0, first, words[i])
                own = np.uint64(line - first_line)
                if own < np.uint64(len(used)):
                    slots[np.uint64(LINE) * own + used[own]] = tag + np.int64(starts[0] + i - first)
                    used[own] = min(used[own] + 1, LINE - 1)


@routine
def guess(slots: U32, start: Any, tag: Any, size: Any) -> tuple[bool, Any]:
    """From the line at `start`: whether the word may be a follower, and its likely rank.

    Without a match the last slot is read, which is empty unless the line is full.
    """
    last = np.uint32(size - 1)
    matches = between(slots, start, tag, last)
    entry = slots[np.uint64(start) + np.uint64(trailing_zeros(matches | _LAST_SLOT))]
    return entry != 0, min(np.uint32(entry - tag), last)


@routine
def search(listed: U32, start: Any, stride: int, size: Any, word: Any) -> Any:
    """A word's rank among `size` sorted ones, `listed[start::stride]`, or -1."""
    low, high = np.int64(0), np.int64(size)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if listed[start + stride * middle] <= word else (low, middle)
    return low if listed[start + stride * low] == word else -1
