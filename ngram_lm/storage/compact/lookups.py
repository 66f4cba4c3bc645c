"""Searches the compact layout.

A node is an n-gram's index plus 1, with its rank among its context's followers above that. The
rank is the key under which a longer context lists the same word.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.limits import MAX_ORDER
from ngram_lm.runtime.kernels import F32, F64, I64, U8, U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import as_float, choose, on_stack, prefetch
from ngram_lm.storage.compact.bits import mask, prefetch_bit
from ngram_lm.storage.compact.records import Books, Extent, RecordPlace, Records, Span
from ngram_lm.storage.compact.shapes import BY_WORD
from ngram_lm.storage.compact.words import WordTable
from ngram_lm.storage.lookups import Query

_INDEX = (1 << 32) - 1
_EXTENT_CELLS = 14
_SHAPE_BITS = 25  # Enough for any Golomb code of a sound file.
_PLACE_CELLS = 3 * MAX_ORDER


@routine
def _node(index: Any, rank: Any) -> Any:
    return index + 1 & _INDEX | rank << 32


@routine
def _index(node: Any) -> Any:
    return node - 1 & _INDEX


class CompactOrder(NamedTuple):
    """A query has a record's place, and then the key (later the rank) above two bits of stage.

    The last stage puts the node in place of the first follower, and then the ratio's position.
    """

    own: Records  # Those that list the n-grams of this order,
    above: Records  # and those that list their followers.
    word_places: I64  # Only the unigrams have them.

    @routine
    def as_context(self, node: Any) -> tuple[float, RecordPlace]:
        if len(self.word_places):
            cell = np.uint64(min(2 * _index(node), len(self.word_places) - 2))
            low, high = self.word_places[cell], self.word_places[cell + np.uint64(1)]
            place = RecordPlace(low >> _SHAPE_BITS, low & mask(_SHAPE_BITS), high & _INDEX)
            return np.float64(as_float(high >> 32)), place
        place = self.above.place(_index(node))
        return self.above.log10_backoff(place), place

    @routine
    def locate(
        self, context: RecordPlace, suffix: Any, word: Any, is_wanted: bool
    ) -> tuple[bool, Query]:
        record = self.own.record(context)
        is_by_word = record.fields.shape.form == BY_WORD
        key = choose(is_by_word, word, suffix >> 32)
        record.prefetch_bucket(key)
        is_possible = is_wanted & (is_by_word | (suffix != 0)) & record.may_have(key)
        return is_possible, (context.start, context.shape, context.first, key << 2)

    @routine
    def stages(self) -> int:
        return 3

    @routine
    def narrow(self, query: Query) -> tuple[bool, Query]:
        """The stages find the bucket, the key and the ratio, and each prefetches for the next."""
        start, shape, first, tagged = query
        record, key, stage = (
            self.own.record(RecordPlace(start, shape, first)),
            tagged >> 2,
            tagged & 3,
        )
        is_listed = True
        if stage == 0:
            record.prefetch_keys(key)
        elif stage == 1:
            is_listed, key = record.search(key)
            record.prefetch_flag(key)
            prefetch(self.own.books.log10_followers, shape)
            prefetch_bit(self.above.data, self.above.entry_at(first + key))
        else:
            ratio_at = record.ratio_at(key)
            prefetch_bit(record.data, ratio_at)
            prefetch_bit(record.data, start)
            self.above.prefetch_block(first + key)
            return is_listed, (start, shape, _node(first + key, key), ratio_at)
        return is_listed, (start, shape, first, (key << 2) + stage + 1)

    @routine
    def find(self, query: Query, word: Any, backed_off: float) -> tuple[Any, Any]:
        start, shape, node, ratio_at = query
        return node, self.own.log10_prob(RecordPlace(start, shape, 0), ratio_at, backed_off)

    @routine
    def log10_backoff(self, node: Any) -> Any:
        return self.as_context(node)[0]

    @routine
    def has_followers(self, node: Any) -> Any:
        return self.above.record(self.as_context(node)[1]).fields.shape.followers != 0


class CompactLookups(NamedTuple):
    data: U8  # The whole file.
    books: Books
    extents: I64  # From order 1 to one past the top, the numbers of an `Extent`.
    unigrams: F32
    words: WordTable
    word_places: I64  # For each word, two cells with its `RecordPlace` and its back-off weight.
    order: int
    has_gaps: bool

    @routine
    def needs_suffix(self) -> bool:
        return True

    @routine
    def find_words(self, text: bytes, starts: U32, ends: U32, keys: U64, ids: U32) -> None:
        self.words.find_ids(text, starts, ends, keys, ids)

    @routine
    def unigram(self, word: Any) -> Any:
        prefetch(self.unigrams, word)
        prefetch(self.word_places, 2 * np.int64(word))
        return _node(np.int64(word), np.int64(word))

    @routine
    def unigram_log10_prob(self, node: Any) -> Any:
        return self.unigrams[np.uint64(min(node >> 32, len(self.unigrams) - 1))]

    @routine
    def records(self, order: int) -> Records:
        row = self.extents[np.uint64(_EXTENT_CELLS * (order - 1)) :]
        books = Span(row[8], row[9]), Span(row[10], row[11]), Span(row[12], row[13])
        extent = Extent(
            row[0], row[1], row[2], row[3], row[4], row[5], Span(row[6], row[7]), *books
        )
        return Records(self.data, self.books, extent)

    @routine
    def of_order(self, order: int) -> CompactOrder:
        places = self.word_places[: choose(order == 1, len(self.word_places), 0)]
        return CompactOrder(self.records(order), self.records(order + 1), places)

    @routine
    def followers(self, state: I64, order: int, words: U32, log10_probs: F64) -> Any:
        """A follower's keys lead down the orders to its word, and its probability comes back up."""
        places, ranks, buckets = on_stack(_PLACE_CELLS), on_stack(MAX_ORDER), on_stack(MAX_ORDER)
        lowest, last_word = order + 1, len(self.unigrams) - 1
        while lowest > 2:
            lowest -= 1
            place = self.records(lowest).place(_index(state[lowest - 2]))
            places[3 * lowest - 3], places[3 * lowest - 2], places[3 * lowest - 1] = place
            buckets[lowest - 1] = 0
            if self.records(lowest).record(place).fields.shape.form == BY_WORD:
                break
        size = self.records(order).record(_place(places, order)).fields.shape.followers
        size = min(size, last_word + 1)
        for follower in range(size if size <= len(words) else 0):
            key = follower
            for own in range(order, lowest - 1, -1):
                ranks[own - 1], record = key, self.records(own).record(_place(places, own))
                key, buckets[own - 1] = record.key(key, buckets[own - 1])
            words[follower] = min(key, last_word)
            log10_prob: float = np.float64(self.unigrams[words[follower]])
            for own in range(lowest, order + 1):
                records, place = self.records(own), _place(places, own)
                backed_off = records.log10_backoff(place) + log10_prob
                ratio_at = records.record(place).ratio_at(ranks[own - 1])
                log10_prob = records.log10_prob(place, ratio_at, backed_off)
            log10_probs[follower] = log10_prob
        return size


@routine
def _place(places: I64, order: int) -> RecordPlace:
    return RecordPlace(places[3 * order - 3], places[3 * order - 2], places[3 * order - 1])


@kernel
def find_word_places(lookups: CompactLookups, places: Out[I64], weights: Out[F32]) -> None:
    """Every token is a context, and to find its record would take four cache misses in a row."""
    records = lookups.records(2)
    cursor = records.block_of(0)
    for word in range(len(places) // 2):
        if not word & mask(records.extent.block_bits):
            cursor = records.block_of(word)
        place, cursor = records.advance(cursor, 1)
        places[2 * word] = place.start << _SHAPE_BITS | place.shape & mask(_SHAPE_BITS)
        places[2 * word + 1], weights[4 * word + 3] = place.first, records.log10_backoff(place)
