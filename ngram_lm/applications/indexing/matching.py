"""For each token of a text, the longest run that ends there and that the corpus has.

Most runs are short. They grow by one word at a time, all together, so that their cache misses
overlap. A copied passage would make that quadratic, so once growing stops paying, each run that is
left takes over from the one before it.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.indexing.shards import PAIR_CELLS, Searches, Shards, find_phrase
from ngram_lm.runtime.kernels import I64, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import choose, on_stack
from ngram_lm.runtime.tasks.columns import spans

_BATCH = 64  # Ranges that are narrowed side by side.
_BATCH_CELLS, _BATCH_SEARCHES = _BATCH * PAIR_CELLS, 2 * _BATCH
_CALL = 1 << 17  # Tokens for one call of a kernel.
_LEAST_PROGRESS = 0.1  # The share of the runs that must stop, or halve their counts, in a round.
_REMEMBERED_BITS = 12


class LongestMatches(NamedTuple):
    lengths: U32
    counts: I64
    owners: U32  # The shard of one occurrence,
    slots: U32  # and its slot there.


class _ShardMatches(NamedTuple):
    """In one shard: for each token, the longest run so far, and its range of slots."""

    lengths: Out[U32]
    lows: Out[U32]
    highs: Out[U32]

    @routine
    def put(self, end: Any, length: Any, low: Any, high: Any) -> None:
        self.lengths[end], self.lows[end], self.highs[end] = length, low, high

    @routine
    def range_at(self, end: Any) -> tuple[Any, Any]:
        return np.int64(self.lows[end]), np.int64(self.highs[end])


def longest_matches(shards: Shards, text: U32) -> LongestMatches:
    """Each word of the text is the index's, or ABSENT. So is whatever no match may cross."""
    lengths, owners, slots = np.zeros((3, len(text)), np.uint32)
    matches = LongestMatches(lengths, np.zeros(len(text), np.int64), owners, slots)
    runs = _ShardMatches(*np.empty((3, len(text)), np.uint32))
    for shard in range(len(shards.sizes)):
        _match_shard(shards, shard, text, runs)
        _keep_longest(runs, shard, *matches)
    return matches


def _match_shard(shards: Shards, shard: int, text: U32, runs: _ShardMatches) -> None:
    """`ends` descends, so that a run is read before it is replaced by a longer one."""
    _match_words(shards, shard, text, runs)
    ends, length = np.arange(len(text) - 1, 0, -1, dtype=np.uint32), 1
    ends = ends[: _keep_growing(ends, runs.lengths, length)]
    while len(ends):
        progress = sum(
            _grow(shards, shard, text, ends[span], length, runs) for span in spans(len(ends), _CALL)
        )
        is_paying, length = progress >= _LEAST_PROGRESS * len(ends), length + 1
        ends = ends[: _keep_growing(ends, runs.lengths, length)]
        if not is_paying:
            break
    ends, remembered = ends[::-1].copy(), np.zeros(1 << _REMEMBERED_BITS, np.uint32)
    for span in spans(len(ends), _CALL):
        _take_over(shards, shard, text, ends[span], runs, remembered)


@kernel
def _match_words(shards: Shards, shard: int, text: U32, runs: _ShardMatches) -> None:
    for end, word in enumerate(text):
        low, high = shards.range_of(shard, np.int64(word))
        runs.put(np.uint64(end), low < high, low, high)


@kernel
def _keep_growing(ends: Out[U32], lengths: U32, length: int) -> int:
    """A run can only grow if the corpus has both its shorter parts. Returns how many are left."""
    count = 0
    for end in ends:
        ends[np.uint64(count)] = end
        count += (lengths[end] == length) & (lengths[np.uint64(end - 1)] == length)
    return count


@kernel
def _grow(
    shards: Shards, shard: int, text: U32, ends: U32, length: int, runs: _ShardMatches
) -> int:
    """Puts each end's word after the run before it. Returns how many runs lose half their slots."""
    searches, progress = Searches(on_stack(_BATCH_CELLS), on_stack(_BATCH_SEARCHES)), 0
    for first in range(0, len(ends), _BATCH):
        batch = ends[first : first + _BATCH]
        for pair, end in enumerate(batch):
            low, high = runs.range_at(np.uint64(end - 1))
            searches.aim(pair, shard, low, high, np.int64(text[end]))
        searches.run(shards, len(batch), length, 1)
        for pair, end in enumerate(batch):
            (low, high), (old_low, old_high) = searches.found(pair), runs.range_at(end)
            before = runs.range_at(np.uint64(end - 1))
            progress += 2 * (high - low) <= before[1] - before[0]
            grows = low < high
            runs.put(
                end, length + grows, choose(grows, low, old_low), choose(grows, high, old_high)
            )
    return progress


@kernel
def _take_over(
    shards: Shards, shard: int, text: U32, ends: U32, runs: _ShardMatches, remembered: Out[U32]
) -> None:
    """Each run is the one before it and one more word, or else the longest part of that.

    A text that repeats itself would ask for the same long search again and again, so `remembered`
    has the last end at which each step was taken, by a hash of the step.
    """
    searches = Searches(on_stack(PAIR_CELLS), on_stack(2))
    for end in ends:
        length, word = np.int64(runs.lengths[end - 1]), np.int64(text[end])
        low, high = runs.range_at(end - 1)
        step = (low * 0x9E3779B1 + length * 0x85EBCA6B + word * 0xC2B2AE35 >> 20) % len(remembered)
        last, remembered[step] = np.int64(remembered[step]), end
        is_alike = last > 0 and text[last] == word and runs.lengths[last - 1] == length
        if is_alike and runs.lows[last - 1] == low:
            runs.put(end, runs.lengths[last], runs.lows[last], runs.highs[last])
            continue
        searches.aim(0, shard, low, high, word)
        searches.run(shards, 1, length, 1)
        low, high = searches.found(0)
        if low < high:
            runs.put(end, length + 1, low, high)
        else:
            _search_afresh(shards, shard, text, np.int64(end), length + 1, runs)


@routine
def _search_afresh(
    shards: Shards, shard: int, text: U32, end: Any, too_long: Any, runs: _ShardMatches
) -> None:
    """Tries one word less, then doubles from the known length, and then bisects."""
    ranges, length = on_stack(2), too_long - 1
    while length > runs.lengths[end]:
        if find_phrase(shards, text[end + 1 - length : end + 1], shard, 1, ranges):
            runs.put(end, length, ranges[0], ranges[1])
        else:
            too_long = length
        known = np.int64(runs.lengths[end])
        length = min(2 * known, known + too_long >> 1)


@kernel
def _keep_longest(
    runs: _ShardMatches,
    shard: int,
    lengths: Out[U32],
    counts: Out[I64],
    owners: Out[U32],
    slots: Out[U32],
) -> None:
    for i in range(len(lengths)):
        length, (low, high) = runs.lengths[i], runs.range_at(i)
        is_longer = length > lengths[i]
        count = choose((length >= lengths[i]) & (length > 0), high - low, 0)
        counts[i] = choose(is_longer, 0, counts[i]) + count
        owners[i], slots[i] = choose(is_longer, shard, owners[i]), choose(is_longer, low, slots[i])
        lengths[i] = max(length, lengths[i])
