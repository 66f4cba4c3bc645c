"""Opens a file in the compact layout."""

from itertools import pairwise

import numpy as np
import xxhash

from ngram_lm.runtime.arrays.limits import MAX_NGRAMS, MAX_ORDER, MAX_WORDS
from ngram_lm.runtime.arrays.logarithms import log10_of
from ngram_lm.runtime.kernels import U8
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.compact.lookups import CompactLookups, find_word_places
from ngram_lm.storage.compact.records import Books, Extent, Span, log10_complement
from ngram_lm.storage.compact.sections import OrderHeader, inflated
from ngram_lm.storage.compact.shapes import FOLLOWERS, measured
from ngram_lm.storage.compact.words import WordTable
from ngram_lm.storage.nglm import Container
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.storage.words import is_word_list
from ngram_lm.text.lexicon import EOS
from ngram_lm.text.spans import PADDING
from ngram_lm.text.vocabulary import Vocabulary


class CompactStorage(NgramStorage):
    layout = "compact"

    def __init__(self, container: Container) -> None:
        header, counts = container.header, container.header["ngrams"]
        self.data, self.checksum = container.data, header["checksum"]
        self.description = Description.from_dict(header)
        self._orders = [OrderHeader(**fields) for fields in header["orders"]]
        if not 1 <= len(counts) == len(self._orders) + 1 <= MAX_ORDER:
            raise ValueError("the order is out of range")
        if not (
            all(type(count) is int and 0 <= count <= MAX_NGRAMS for count in counts)
            and all(own.fits(*pair) for own, pair in zip(self._orders, pairwise(counts)))
            and EOS < counts[0] <= MAX_WORDS
            and type(header["spelling_bytes"]) is int
            and header["spelling_bytes"] > 0
        ):
            raise ValueError("an order's size is out of range")
        # Version 3 has a hash table of the words, which is not used, and deflates nothing.
        sizes = [header["spelling_bytes"], header.get("table_bytes", 0), 4 * counts[0]]
        for own, pair in zip(self._orders, pairwise(counts)):
            sizes += own.section_bytes(*pair)
        tables = [0, 2, *(i for i in range(3, len(sizes)) if i % 4 in (3, 0))]
        self._inflated_bytes = {}
        if "deflated_bytes" in header:
            for number, size in zip(tables, header["deflated_bytes"], strict=True):
                self._inflated_bytes[number], sizes[number] = sizes[number], size
        self._sections = container.sections(sizes)
        self._counts = counts
        self.ngrams = [self.description.listed_words(counts[0]), *counts[1:]]
        self.max_normalization_error = 0.002 * self.order

    def _table(self, section: int, item_bytes: int = 1) -> U8:
        if section not in self._inflated_bytes:
            return self._sections[section]
        table = inflated(self._sections[section], self._inflated_bytes[section], item_bytes)
        if table is None:
            raise self.damaged("one of its tables cannot be inflated")
        return table

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Scoring does without this, since its hash table is five times the size of `WordTable`."""
        vocabulary = Vocabulary.spelled(self.word_lines)
        if len(vocabulary) != self._counts[0]:
            raise self.damaged("its vocabulary cannot be read")
        return vocabulary

    @property
    def word_lines(self) -> bytes:
        with self.unchanged():
            lines = self._table(0)[: -len(PADDING)].tobytes()
        if not is_word_list(lines, self._counts[0]):
            raise self.damaged("its vocabulary cannot be read")
        return lines

    @cached_property
    def vocabulary_digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(self.word_lines)

    @cached_property
    def lookups(self) -> CompactLookups:
        """The tables end in a spare entry, for orders that have none."""
        spare = np.zeros(8, np.uint8)
        firsts = range(3, len(self._sections), 4)  # Of each order's sections.
        shapes = np.concatenate([*(self._table(i, 8) for i in firsts), spare]).view(np.int64)
        values = np.concatenate([*(self._table(i + 1, 4) for i in firsts), spare]).view(np.float32)
        unigrams = self._table(2).view(np.float32)
        if not (values.max() < np.inf and unigrams.max() <= 0):  # A maximum keeps any NaN.
            raise self.damaged("its probabilities are out of range")
        if (shapes & FOLLOWERS).max() > len(unigrams):
            raise self.damaged("a context has more followers than there are words")
        pairs = np.column_stack([shapes, measured(shapes)]).ravel()
        log10_followers = log10_of(np.maximum(shapes & FOLLOWERS, 1))
        places = np.empty(2 * len(unigrams), np.int64)
        lookups = CompactLookups(
            self.data,
            Books(pairs, log10_followers, values, log10_complement(values)),
            np.concatenate([np.hstack(extent) for extent in self._extents()], dtype=np.int64),
            unigrams,
            WordTable.of(self.word_lines, unigrams),
            places,
            self.order,
            not self.description.lists_suffixes,
        )
        find_word_places(lookups, places, places.view(np.float32))
        return lookups

    def _extents(self) -> list[Extent]:
        """The unigrams have no records, nor has the order above the top; those two are blank."""
        blank = Extent(0, 0, 0, 0, 0, 0, *[Span(0, 0)] * 4)
        extents, shapes, backoffs = [blank], 0, 0  # The next entries of the two tables.
        for own, count, directory, blocks in zip(
            self._orders, self._counts[1:], self._sections[5::4], self._sections[6::4]
        ):
            scales, ratios = backoffs + own.backoffs, backoffs + own.backoffs + own.scales
            extent = Extent(
                self._bit_of(directory),
                self._bit_of(blocks),
                *own.entry_bits(count),
                own.block_bits,
                own.shift,
                _span(shapes, own.shapes),
                _span(backoffs, own.backoffs),
                _span(scales, own.scales),
                _span(ratios, own.ratios),
            )
            extents.append(extent)
            shapes, backoffs = shapes + own.shapes, ratios + own.ratios
        return [*extents, blank]

    def _bit_of(self, section: U8) -> int:
        return 8 * (section.ctypes.data - self.data.ctypes.data)

    def _list(self, workspace: Workspace) -> Tables:
        from ngram_lm.storage.compact.listing import list_levels

        levels = list_levels(self.lookups, self._counts, workspace.at_home())
        if levels is None:
            raise self.damaged()
        return Tables(self.vocabulary, levels, self.description, were_compact=True)


def _span(first: int, size: int) -> Span:
    return Span(first, first + max(size - 1, 0))
