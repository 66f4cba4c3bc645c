"""The trie type: under each n-gram lie those that put a word in front of it, sorted by that word.

The file numbers its words by their hashes, so the words of any range are spread evenly. A search
can therefore tell, from a word that it meets, about how far away the right one is.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import I64, U8, U32, U64, routine
from ngram_lm.runtime.kernels.instructions import choose, prefetch
from ngram_lm.storage.kenlm.header import KenlmHeader, SectionReader
from ngram_lm.storage.kenlm.nodes import (
    NO_FOLLOWERS,
    as_log10_backoff,
    as_log10_prob,
    node_at,
    oldest_word,
    place_of,
)
from ngram_lm.storage.kenlm.records import (
    SHAPE_CELLS,
    TrieRecords,
    directory_of,
    read_code_books,
    read_shapes,
    shape_from,
)
from ngram_lm.storage.kenlm.words import KenlmWords, KenlmWordTable
from ngram_lm.storage.lookups import Query

_FILE_ID, _PROB, _BACKOFF, _FIRST, _END = range(5)  # The cells of a unigram.
_UNIGRAM_CELLS = 5
_ENTRY = np.dtype([("values", np.float32, 2), ("pointer", np.uint64)])  # A unigram in the file.
_FRACTION_BITS = 32


@routine
def _unigram_cell(unigrams: U32, word: Any, field: int) -> Any:
    return np.int64(unigrams[np.uint64(_UNIGRAM_CELLS * np.int64(word) + field)])


class TrieOrder(NamedTuple):
    """A query has the range of records that is left, the one to try next, and a node.

    That node has the word that is sought and, as its place, the number of records for each word.
    """

    order: int
    unigrams: U32
    own: TrieRecords
    below: TrieRecords
    word_share: int  # 1 / the number of words. Fractions have `_FRACTION_BITS`.

    @routine
    def records_before(self, suffix: Any) -> tuple[Any, Any]:
        """The range of those that put a word in front of a node of the order below."""
        place = place_of(suffix)
        if self.order == 2:
            first = _unigram_cell(self.unigrams, place, _FIRST)
            end = _unigram_cell(self.unigrams, place, _END)
        else:
            first, end = self.below.pointer(place), self.below.pointer(place + 1)
        end = min(end, self.own.shape.size)
        return min(first, end), end

    @routine
    def as_context(self, node: Any) -> tuple[Any, Any]:
        return self.log10_backoff(node), node

    @routine
    def locate(self, context: Any, suffix: Any, word: Any, is_wanted: bool) -> tuple[bool, Query]:
        (first, end), oldest = self.records_before(suffix), oldest_word(context)
        density = min((end - first) * self.word_share, 1 << _FRACTION_BITS)
        guess = max(min(first + (oldest * density >> _FRACTION_BITS), end - 1), first)
        self.own.prefetch(guess)
        return is_wanted & (first < end), (first, end, guess, node_at(density, oldest))

    @routine
    def stages(self) -> int:
        return 3

    @routine
    def narrow(self, query: Query) -> tuple[bool, Query]:
        first, end, guess, sought = query
        distance = oldest_word(sought) - self.own.word(guess)
        first = choose(distance >= 0, guess + (distance > 0), first)
        end = choose(distance <= 0, guess + (distance == 0), end)
        guess += distance * place_of(sought) + (1 << _FRACTION_BITS - 1) >> _FRACTION_BITS
        guess = max(min(guess, end - 1), first)
        self.own.prefetch(guess)
        return first < end, (first, end, guess, sought)

    @routine
    def find(self, query: Query, word: Any, backed_off: float) -> tuple[Any, Any]:
        own, oldest = self.own, oldest_word(query[3])
        while own.word(query[2]) != oldest:
            is_possible, query = self.narrow(query)
            if not is_possible:
                return 0, np.float32(0)
        return node_at(query[2], oldest), own.log10_prob(query[2])

    @routine
    def backoff_bits(self, node: Any) -> Any:
        if self.order == 1:
            return _unigram_cell(self.unigrams, place_of(node), _BACKOFF)
        return np.int64(self.own.value(place_of(node), self.own.shape.backoff))

    @routine
    def log10_backoff(self, node: Any) -> Any:
        return as_log10_backoff(self.backoff_bits(node))

    @routine
    def has_followers(self, node: Any) -> Any:
        return self.backoff_bits(node) != NO_FOLLOWERS


class TrieLookups(NamedTuple):
    data: U8  # The whole file.
    unigrams: U32  # By our ids.
    directory: U32
    shapes: I64  # A `Shape` for each order from 2.
    words: KenlmWordTable
    word_share: int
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
        prefetch(self.unigrams, _UNIGRAM_CELLS * np.int64(word))
        return node_at(word, _unigram_cell(self.unigrams, word, _FILE_ID))

    @routine
    def unigram_log10_prob(self, node: Any) -> Any:
        return as_log10_prob(_unigram_cell(self.unigrams, place_of(node), _PROB))

    @routine
    def records(self, order: int) -> TrieRecords:
        row = self.shapes[np.uint64(SHAPE_CELLS * max(order - 2, 0)) :]
        return TrieRecords(self.data, self.directory, shape_from(row))

    @routine
    def of_order(self, order: int) -> TrieOrder:
        own, below = self.records(order), self.records(order - 1)
        return TrieOrder(order, self.unigrams, own, below, self.word_share)


class TrieFile:
    """Finds the sections."""

    def __init__(self, cursor: SectionReader, header: KenlmHeader) -> None:
        size = cursor.array(1, np.uint64).item() + 1
        hashes = cursor.array(header.counts[0], np.uint64)
        cursor.require(size <= header.counts[0], "the word table")
        values = read_code_books(cursor, header)
        entries = cursor.array(header.counts[0] + 2, _ENTRY)
        self.data, self.shapes = cursor.data, read_shapes(cursor, header, values)
        ids = np.arange(1, size, dtype=np.uint32)
        self.words = KenlmWords.read(cursor, hashes[: size - 1], ids, header)
        self.unigram_values = entries["values"][:size]  # log10 p and log10 b, by the file's ids.
        self.unigram_pointers = entries["pointer"][: size + 1]

    def lookups(self) -> TrieLookups:
        table, file_ids, _ = self.words.numbering
        unigrams = np.empty((len(file_ids), _UNIGRAM_CELLS), np.uint32)
        unigrams[:, _FILE_ID] = file_ids
        unigrams[:, [_PROB, _BACKOFF]] = self.words.by_our_ids(self.unigram_values).view(np.uint32)
        pointers = self.unigram_pointers.astype(np.uint32)
        unigrams[:, _FIRST] = pointers.take(file_ids, mode="clip")
        unigrams[:, _END] = pointers.take(file_ids + 1, mode="clip")
        return TrieLookups(
            self.data,
            unigrams.ravel(),
            directory_of(self.data, self.shapes),
            np.concatenate([np.hstack(shape) for shape in self.shapes]),
            table,
            (1 << _FRACTION_BITS) // len(file_ids),
            len(self.shapes) + 1,
        )
