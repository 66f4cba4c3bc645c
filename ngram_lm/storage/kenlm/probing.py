"""The probing type: a hash table for each order. Its keys cannot be turned back into words."""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import I64, U32, U64, routine
from ngram_lm.runtime.kernels.instructions import choose, load64, multiply_high, prefetch
from ngram_lm.storage.kenlm.header import KenlmHeader, SectionReader
from ngram_lm.storage.kenlm.nodes import (
    NO_FOLLOWERS,
    PLACE_BITS,
    as_log10_backoff,
    as_log10_prob,
    node_at,
    oldest_word,
    place_of,
)
from ngram_lm.storage.kenlm.words import KenlmWords, KenlmWordTable
from ngram_lm.storage.lookups import Query

_KEY, _PROB, _BACKOFF = 0, 2, 3  # The cells of a slot. The top order has no back-off weight.
_UNIGRAM_CELLS, TOP_CELLS = 4, 3
_KEY_FACTOR, _WORD_FACTOR = np.uint64(8978948897894561157), np.uint64(17894857484156487943)
WORD_SLOT = np.dtype([("hash", np.uint64), ("id", np.uint32)])


class TableExtent(NamedTuple):
    """Where a hash table lies."""

    start: int  # In cells of four bytes.
    width: int  # The cells of a slot.
    slots: int
    reciprocal: int  # 2^63 / slots, which spares a division.

    @classmethod
    def of(cls, start: int, width: int, slots: int) -> "TableExtent":
        return cls(start, width, slots, (2**63 - 1) // slots)

    @property
    def end(self) -> int:
        return self.start + self.width * self.slots


def slots_for(count: int, header: KenlmHeader) -> int:
    return max(count + 1, int(np.float32(header.multiplier) * np.float32(count)))


@routine
def extended_key(key: Any, word: Any) -> Any:
    """After a word is put in front of the n-gram that has this key."""
    return key * _KEY_FACTOR ^ np.uint64(word + 1) * _WORD_FACTOR


class Slots(NamedTuple):
    cells: U32
    extent: TableExtent

    @routine
    def cell(self, slot: Any, field: int) -> Any:
        return np.uint64(self.extent.start + self.extent.width * slot + field)

    @routine
    def key(self, slot: Any) -> Any:
        return load64(self.cells, self.cell(slot, _KEY))

    @routine
    def home(self, key: Any) -> Any:
        """The key modulo the number of slots. The quotient is at most 3 too small."""
        slots = self.extent.slots
        quotient = multiply_high(key, self.extent.reciprocal) << np.uint64(1)
        rest = np.int64(key - quotient * np.uint64(slots))
        rest -= choose(rest >= 2 * slots, 2 * slots, 0)
        return rest - choose(rest >= slots, slots, 0)


class ProbingOrder(NamedTuple):
    own: Slots
    below: Slots

    @routine
    def as_context(self, node: Any) -> tuple[Any, Any]:
        return self.log10_backoff(node), node

    @routine
    def locate(self, context: Any, suffix: Any, word: Any, is_wanted: bool) -> tuple[bool, Any]:
        """The query has the key, its home and the oldest word.

        A probability's sign bit is set if no longer n-gram ends with that one.
        """
        below, oldest = self.below, oldest_word(context)
        is_wanted &= below.cells[below.cell(place_of(suffix), _PROB)] >> 31 == 0
        is_wanted &= below.cells[below.cell(place_of(context), _BACKOFF)] != NO_FOLLOWERS
        key = extended_key(below.key(place_of(suffix)), oldest)
        home = self.own.home(key)
        for slot in (home, home + 3):
            prefetch(self.own.cells, self.own.cell(choose(is_wanted, slot, 0), _KEY))
        return is_wanted, (np.int64(key), home, oldest, 0)

    @routine
    def stages(self) -> int:
        return 0

    @routine
    def narrow(self, query: Query) -> tuple[bool, Query]:
        return True, query

    @routine
    def find(self, query: Query, word: Any, backed_off: float) -> tuple[Any, Any]:
        (key, slot, oldest, _), own = query, self.own
        for _ in range(own.extent.slots):
            found = np.int64(own.key(slot))
            if (found == key) | (found == 0):
                node = choose(found != 0, node_at(slot, oldest), 0)
                return node, as_log10_prob(own.cells[own.cell(slot, _PROB)])
            slot = choose(slot + 1 < own.extent.slots, slot + 1, 0)
        return 0, np.float32(0)

    @routine
    def log10_backoff(self, node: Any) -> Any:
        return as_log10_backoff(self.own.cells[self.own.cell(place_of(node), _BACKOFF)])

    @routine
    def has_followers(self, node: Any) -> Any:
        return self.own.cells[self.own.cell(place_of(node), _BACKOFF)] != NO_FOLLOWERS


class ProbingLookups(NamedTuple):
    cells: U32  # The whole file.
    unigrams: U32  # As slots, by our ids. A unigram's key is its id in the file.
    extents: I64  # A `TableExtent` for each order.
    words: KenlmWordTable
    order: int
    has_gaps: bool = False

    @routine
    def needs_suffix(self) -> bool:
        return True

    @routine
    def find_words(self, text: bytes, starts: U32, ends: U32, keys: U64, ids: U32) -> None:
        self.words.find(text, starts, ends, keys, ids)

    @routine
    def unigram(self, word: Any) -> Any:
        cell = np.uint64(_UNIGRAM_CELLS * np.int64(word))
        prefetch(self.unigrams, cell)
        return node_at(word, self.unigrams[cell])

    @routine
    def unigram_log10_prob(self, node: Any) -> Any:
        return as_log10_prob(self.unigrams[np.uint64(_UNIGRAM_CELLS * place_of(node) + _PROB)])

    @routine
    def slots(self, order: int) -> Slots:
        row = self.extents[np.uint64(4 * (order - 1)) :]
        cells = self.cells if order > 1 else self.unigrams
        return Slots(cells, TableExtent(row[0], row[1], row[2], row[3]))

    @routine
    def of_order(self, order: int) -> ProbingOrder:
        return ProbingOrder(self.slots(order), self.slots(max(order - 1, 1)))


class ProbingFile:
    """Finds the sections."""

    def __init__(self, cursor: SectionReader, header: KenlmHeader) -> None:
        def checked_slots(count: int) -> int:
            slots = slots_for(count, header)
            cursor.require(slots < 1 << PLACE_BITS, "the header")
            return slots

        first, *counts = header.counts
        _, size = cursor.array(2, np.uint32).tolist()
        table = cursor.array(checked_slots(first), WORD_SLOT)
        values = 2 + header.has_rest_costs
        entries = cursor.array((first + 1) * values, np.float32).reshape(-1, values)
        self.extents = [TableExtent(0, _UNIGRAM_CELLS, 1, 0)]
        for order, count in enumerate(counts, 2):
            width = _PROB + values if order <= len(counts) else TOP_CELLS
            slots = checked_slots(count)
            start = cursor.skip(4 * width * slots) // 4
            self.extents.append(TableExtent.of(start, width, slots))
        self.cells = cursor.data[: cursor.position].view(np.uint32)
        table = table[table["hash"] != 0]
        cursor.require(size == len(table) + 1 <= len(entries), "the word table")
        self.words = KenlmWords.read(cursor, table["hash"], table["id"], header)
        self.unigram_values = entries[:size, :2]  # log10 p and log10 b, by the file's ids.

    def lookups(self) -> ProbingLookups:
        table, file_ids, _ = self.words.numbering
        unigrams = np.zeros((len(file_ids), _UNIGRAM_CELLS), np.uint32)
        unigrams[:, _KEY] = file_ids
        unigrams[:, _PROB:] = self.words.by_our_ids(self.unigram_values).view(np.uint32)
        extents = np.array(self.extents, np.int64).ravel()
        return ProbingLookups(self.cells, unigrams.ravel(), extents, table, len(self.extents))
