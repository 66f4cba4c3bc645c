"""An index's shards as kernels see them, and the binary search that all queries share.

A shard is `</s>` and some whole documents, each followed by `</s>`. Its suffix array lists the
positions in the order of the text that follows them. An index into that array is a slot, and the
occurrences of a phrase are one range of slots.

Every read is clamped to the file and every search shrinks its range, so that damage can give wrong
answers but no crash or hang.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import I64, U8, U32, routine
from ngram_lm.runtime.kernels.instructions import choose, load64, on_stack, prefetch
from ngram_lm.storage.compact.bits import mask, prefetch_bit, read
from ngram_lm.text.lexicon import BOS

ABSENT = BOS  # No shard has this word, so in a query it stands for whatever cannot match.
STRIDE_BITS = 5  # One slot in 32 has a sample of its text, so most of a search reads no text.
LANES = 8  # Shards that are searched side by side for one phrase.
RANGE_CELLS = 2 * LANES

# A search finds the first slot whose next tokens, read as one number, are not below a key.
_CELLS = 8
_SHARD, _KEY, _LOW, _HIGH, _PROBE, _COLUMN, _TOKENS, _BIT = map(np.uint64, range(_CELLS))
PAIR_CELLS = 2 * _CELLS  # Two searches find the two ends of a range.
_LANE_CELLS = LANES * PAIR_CELLS


class Shards(NamedTuple):
    """The last six arrays give, for each shard, the bit of `data` at which a column starts."""

    data: U8
    words: int
    token_bits: int
    position_bits: int
    line_bits: int
    read_tokens: int  # How many one read gives.
    sizes: I64  # In tokens. The last `</s>` has no slot.
    first_documents: I64  # Of each shard, and then the number of documents.
    tokens: I64  # Last token first, so that one read gives several that compare as they should.
    positions: I64
    samples: I64  # The tokens after the first, as many as fit in one read, in a cell of 64 bits.
    first_slots: I64  # Of each word.
    starts: I64  # The position of the `</s>` before each document, and of the last one.
    lines: I64

    @routine
    def number(self, column: Any, index: Any) -> Any:
        """From one of the three columns whose numbers are as wide as a position."""
        return read(self.data, column + index * self.position_bits, self.position_bits)

    @routine
    def token_bit(self, shard: Any, position: Any) -> Any:
        return self.tokens[shard] + (self.sizes[shard] - 1 - position) * self.token_bits

    @routine
    def token(self, shard: Any, position: Any) -> Any:
        word = read(self.data, self.token_bit(shard, position), self.token_bits)
        return min(word, self.words - 1)

    @routine
    def range_of(self, shard: Any, word: Any) -> tuple[int, int]:
        low = self.number(self.first_slots[shard], word)
        return low, min(self.number(self.first_slots[shard], word + 1), self.sizes[shard] - 1)


class Searches(NamedTuple):
    """Binary searches that take their steps in turn, so that their cache misses overlap."""

    cells: I64
    unfinished: I64  # Room for a number for each search.

    @routine
    def aim(self, pair: Any, shard: Any, low: Any, high: Any, key: Any) -> None:
        """At those slots of a range, which is not empty, that go on with a key."""
        for side in range(2):
            cells, at = self.cells, np.uint64(pair * PAIR_CELLS + side * _CELLS)
            cells[at + _SHARD], cells[at + _KEY] = shard, key + side
            cells[at + _LOW], cells[at + _HIGH] = low, high

    @routine
    def run(self, shards: Shards, pairs: Any, offset: Any, key_tokens: Any) -> None:
        """The keys are of so many tokens, at this offset from the slots' positions.

        Beyond the samples, the first probes are the ranges' ends, since copies all go on alike.
        """
        cells, last, key_bits = self.cells, offset + key_tokens - 1, key_tokens * shards.token_bits
        is_sampled = last <= shards.read_tokens
        if is_sampled:
            shift = (shards.read_tokens - last) * shards.token_bits
            self.search_samples(shards, 2 * pairs, shift, mask(key_bits))
        for i in range(2 * pairs):
            self.unfinished[i], at = i * _CELLS, np.uint64(i * _CELLS)
            shard, low, high = np.uint64(cells[at + _SHARD]), cells[at + _LOW], cells[at + _HIGH]
            probe = choose(is_sampled, low + high >> 1, choose(i & 1, high - 1, low))
            cells[at + _PROBE], cells[at + _COLUMN] = probe, shards.positions[shard]
            cells[at + _TOKENS] = shards.token_bit(shard, last)
            prefetch_bit(shards.data, cells[at + _COLUMN] + probe * shards.position_bits)
        self.search_text(shards, np.uint64(2 * pairs), key_bits)

    @routine
    def search_samples(self, shards: Shards, searches: Any, shift: Any, key_mask: Any) -> None:
        """Until each range lies within one stride. It never becomes empty."""
        cells, unfinished, count = self.cells, self.unfinished.view(np.uint64), np.uint64(0)
        for i in range(searches):
            unfinished[count] = at = np.uint64(i * _CELLS)
            cells[at + _COLUMN] = shards.samples[np.uint64(cells[at + _SHARD])] >> 3
            count += self.probe_sample(shards, at, cells[at + _LOW], cells[at + _HIGH])
        while count:
            left = np.uint64(0)
            for i in range(count):
                unfinished[left] = at = unfinished[i]
                probe = cells[at + _PROBE]
                sample = np.int64(load64(shards.data, cells[at + _COLUMN] + 8 * probe))
                is_below = sample >> shift & key_mask < cells[at + _KEY]
                cells[at + _LOW] = low = choose(is_below, probe << STRIDE_BITS, cells[at + _LOW])
                cells[at + _HIGH] = high = choose(is_below, cells[at + _HIGH], probe << STRIDE_BITS)
                left += self.probe_sample(shards, at, low, high)
            count = left

    @routine
    def probe_sample(self, shards: Shards, at: Any, low: Any, high: Any) -> Any:
        """Chooses the middle sample after `low`. Returns 0 if the range has none, and else 1."""
        first, last = low >> STRIDE_BITS, high - 1 >> STRIDE_BITS
        self.cells[at + _PROBE] = probe = first + last + 1 >> 1
        prefetch(shards.data, self.cells[at + _COLUMN] + 8 * probe)
        return np.uint64(first < last)

    @routine
    def search_text(self, shards: Shards, count: Any, key_bits: Any) -> None:
        cells, unfinished, data = self.cells, self.unfinished.view(np.uint64), shards.data
        while count:
            for i in range(count):
                at = unfinished[i]
                position = shards.number(cells[at + _COLUMN], cells[at + _PROBE])
                cells[at + _BIT] = bit = cells[at + _TOKENS] - position * shards.token_bits
                prefetch_bit(data, bit)
            left = np.uint64(0)
            for i in range(count):
                unfinished[left] = at = unfinished[i]
                is_below = read(data, cells[at + _BIT], key_bits) < cells[at + _KEY]
                low = choose(is_below, cells[at + _PROBE] + 1, cells[at + _LOW])
                high = choose(is_below, cells[at + _HIGH], cells[at + _PROBE])
                probe = low + high >> 1
                cells[at + _LOW], cells[at + _HIGH], cells[at + _PROBE] = low, high, probe
                prefetch_bit(data, cells[at + _COLUMN] + probe * shards.position_bits)
                left += np.uint64(low < high)
            count = left

    @routine
    def found(self, pair: Any) -> tuple[int, int]:
        at = np.uint64(pair * PAIR_CELLS) + _LOW
        return self.cells[at], self.cells[at + np.uint64(_CELLS)]


@routine
def find_phrase(shards: Shards, phrase: U32, first: Any, count: Any, ranges: I64) -> int:
    """Puts its range in each of up to LANES shards into `ranges`. Returns their total size."""
    searches = Searches(on_stack(_LANE_CELLS), on_stack(RANGE_CELLS))
    for lane in range(count):
        ranges[2 * lane], ranges[2 * lane + 1] = shards.range_of(first + lane, np.int64(phrase[0]))
    done, total = 1, 0
    while done < len(phrase):
        key_tokens, key, pairs = min(len(phrase) - done, shards.read_tokens), 0, 0
        for word in phrase[done : done + key_tokens]:
            key = key << shards.token_bits | int(word)
        for lane in range(count):
            low, high = ranges[2 * lane], ranges[2 * lane + 1]
            if low < high:
                searches.aim(pairs, first + lane, low, high, key)
                pairs += 1
        if not pairs:
            break
        searches.run(shards, pairs, done, key_tokens)
        done += key_tokens
        for lane in range(count - 1, -1, -1):
            if ranges[2 * lane] < ranges[2 * lane + 1]:
                pairs -= 1
                ranges[2 * lane], ranges[2 * lane + 1] = searches.found(pairs)
    for lane in range(count):
        total += max(ranges[2 * lane + 1] - ranges[2 * lane], 0)
    return total
