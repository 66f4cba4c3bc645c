"""Packs tables in the fast layout, and opens them again."""

from collections import deque
from itertools import zip_longest

import numpy as np

from ngram_lm.runtime.arrays.limits import MAX_NGRAMS, MAX_ORDER
from ngram_lm.runtime.kernels import U8
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.fast.lookups import FastLookups
from ngram_lm.storage.fast.nodes import INNER_CELLS, TOP_CELLS, NodeSection, as_levels, node_bytes
from ngram_lm.storage.nglm import CELL, Container, Packed, Section, as_section, whole_lines
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.index import LINE, IndexPlan, directory_size
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.storage.words import stored_vocabulary
from ngram_lm.text.spans import PADDING
from ngram_lm.text.vocabulary import Vocabulary


def pack(tables: Tables, workspace: Workspace) -> Packed:
    vocabulary, levels = tables.vocabulary, tables.levels
    words = vocabulary.spelling, vocabulary.table
    sections = deque[Section](workspace.allocator.keep(as_section(array)) for array in words)
    index_bytes = [0]  # Ids index the unigrams.
    for level, above in zip_longest(levels, levels[1:]):
        sections.append(NodeSection.of(level, above))
        if level is not levels[0]:
            sections.append(IndexPlan.of(level, LINE // _width(above is None), workspace))
            index_bytes.append(CELL * len(sections[-1]))
    header = {
        "ngrams": list(map(len, levels)),
        **tables.description.as_dict(),
        "spelling_bytes": vocabulary.spelling.nbytes,
        "table_bytes": vocabulary.table.nbytes,
        "index_bytes": index_bytes,
    }
    return Packed(header, sections)


def _width(is_top: bool) -> int:
    return TOP_CELLS if is_top else INNER_CELLS


class FastStorage(NgramStorage):
    layout = "fast"

    def __init__(self, container: Container) -> None:
        header, counts = container.header, container.header["ngrams"]
        self.data, self.checksum = container.data, header["checksum"]
        self.description = Description.from_dict(header)
        sizes = [header["spelling_bytes"], header["table_bytes"]]
        for order, (count, index_bytes) in enumerate(
            zip(counts, header["index_bytes"], strict=True)
        ):
            least_index = CELL * directory_size(count) if order else 0
            if not (type(count) is int and 0 <= count <= MAX_NGRAMS and index_bytes >= least_index):
                raise ValueError("an order's size is out of range")
            sizes += [node_bytes(count, order + 1 == len(counts)), index_bytes]
        if not 1 <= len(counts) <= MAX_ORDER:
            raise ValueError("the order is out of range")
        self._spelling, self._table, *rest = container.sections(sizes)
        self._nodes, self._indexes, self._counts = rest[::2], rest[1::2], counts
        self.ngrams = [self.description.listed_words(counts[0]), *counts[1:]]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        with self.unchanged():
            vocabulary = stored_vocabulary(self._spelling, self._table, self._counts[0])
        if vocabulary is None:
            raise self.damaged("its vocabulary cannot be read")
        return vocabulary

    @property
    def word_lines(self) -> bytes:
        return self._spelling[: -len(PADDING)].tobytes()

    @cached_property
    def lookups(self) -> FastLookups:
        extents, position = [], self._cell_of(self._nodes[0])
        for nodes, index, count in zip(self._nodes, self._indexes, self._counts):
            directory = position + whole_lines(len(nodes))
            last_line = len(index) // (CELL * LINE) - 1
            extents += [position, _width(nodes is self._nodes[-1]), count, directory, last_line]
            position = directory + whole_lines(len(index))
        return FastLookups(
            self.data.view(np.uint32),
            np.array(extents, np.int64),
            self.vocabulary.table,
            self.vocabulary.spelling,
            self.order,
            not self.description.lists_suffixes,
        )

    def _cell_of(self, section: U8) -> int:
        return (section.ctypes.data - self.data.ctypes.data) // CELL

    def _list(self, workspace: Workspace) -> Tables:
        return Tables(self.vocabulary, as_levels(self._nodes, self._counts), self.description)
