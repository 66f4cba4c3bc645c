"""From a corpus to an index: read it, cut it into shards, and sort each shard by itself.

The cuts depend on the corpus alone, so any memory limit and any cluster give the same bytes.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ngram_lm.applications.indexing.index_file import Dimensions, column_bytes
from ngram_lm.applications.indexing.shards import STRIDE_BITS
from ngram_lm.errors import warn
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.arrays.limits import require_within
from ngram_lm.runtime.arrays.suffixes import MAX_SUFFIXES, sort_suffixes
from ngram_lm.runtime.kernels import U32, U64, Out, kernel
from ngram_lm.runtime.tasks.columns import Allocator, Column, even_spans, spans, spans_in
from ngram_lm.runtime.tasks.machine import return_freed_memory
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.compact.bits import write
from ngram_lm.storage.nglm import Packed, Section, as_section, whole_lines
from ngram_lm.text.lexicon import EOS
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text
from ngram_lm.text.reading.signatures import NGIX_MAGIC
from ngram_lm.training.counting.corpus import read_corpus
from ngram_lm.training.counting.word_choice import WordChoice

_BYTES_TO_SORT = 12  # For each token of a shard: the text, the positions, and the buckets.
BYTES_A_TOKEN = _BYTES_TO_SORT + 12  # With the corpus and the result in memory too.

# A query searches every shard, so they are as large as positions of 24 bits allow. But a corpus
# that is worth a second thread gets two all the same.
LARGEST_SHARD = 16_000_000
SMALLEST_SHARD = 500_000


class _Border(NamedTuple):
    """The tokens and the documents that lie before a shard."""

    tokens: int
    documents: int


def build(text: Text, options: TextOptions, workspace: Workspace) -> Packed:
    every_word = WordChoice(min_count=1)  # Even text that a subword tokenizer cannot spell.
    corpus = read_corpus(text, options, every_word, workspace, as_documents=True)
    assert corpus.lines is not None
    tokens, lines, spelling = corpus.tokens, corpus.lines, corpus.vocabulary.lines
    shards = list(pairwise(_cuts(tokens, workspace)))
    sizes = [end.tokens - start.tokens + 1 for start, end in shards]
    require_within(MAX_SUFFIXES, max(sizes), "a document's length in tokens", "split it")
    last_line = max(int(lines[span].max()) for span in spans(len(lines), workspace.part))
    documents = [end.documents - start.documents for start, end in shards]
    dimensions = Dimensions(
        len(corpus.vocabulary), len(spelling), last_line.bit_length(), sizes, documents
    )

    task = partial(_build_shard, tokens, lines, dimensions, workspace.allocator)
    waves = spans(len(shards), _sorted_at_once(max(sizes), workspace))
    built = chain.from_iterable(workspace.run(task, shards[wave]) for wave in waves)
    sections = deque[Section]([as_section(np.frombuffer(spelling, np.uint8))])
    sections.extend(chain.from_iterable(workspace.shown(built, shards, "sorting")))
    by_name = groupby((each for each in corpus.files if each[1]), itemgetter(0))
    files = [(name, sum(count for _, count in parts)) for name, parts in by_name]
    return Packed(dimensions.header(corpus.tokenizer, files), sections, NGIX_MAGIC)


def _sorted_at_once(size: int, workspace: Workspace) -> int:
    """How many shards of this size the memory holds."""
    count = workspace.capacity * BYTES_A_TOKEN // (size * _BYTES_TO_SORT)
    if not count:
        warn(
            f"the memory limit cannot be kept: sorting a shard of {size:,} tokens takes"
            f" {size * _BYTES_TO_SORT >> 20}M, besides the program itself"
        )
    return max(count, 1)


def _cuts(tokens: Column, workspace: Workspace) -> Iterator[_Border]:
    """After the last document that ends in each of some equal parts."""
    size = len(tokens)
    count = max(-(-size // LARGEST_SHARD), min(size // SMALLEST_SHARD, 2))
    yield _Border(0, documents := 0)
    for end, ended in workspace.run(partial(_ends_in, tokens), even_spans(size, count)):
        if ended:
            yield _Border(end, documents := documents + ended)


def _ends_in(tokens: Column, part: slice) -> tuple[int, int]:
    """Where its last document ends, and how many end in it."""
    end = count = 0
    for span in spans_in(part, 1 << 18):
        if len(found := np.flatnonzero(tokens[span] == EOS)):
            end, count = span.start + int(found[-1]) + 1, count + len(found)
    return end, count


def _build_shard(
    tokens: Column,
    lines: Column,
    dimensions: Dimensions,
    allocator: Allocator,
    cuts: tuple[_Border, _Border],
) -> list[Column]:
    def column(values: U32, bits: int = dimensions.position_bits) -> Column:
        cells = np.zeros(whole_lines(column_bytes(len(values) * bits)), np.uint32)
        _pack(np.ascontiguousarray(values), bits, cells.view(np.uint64))
        return allocator.keep(cells)

    return_freed_memory()
    start, end = cuts
    text = tokens[start.tokens - 1 : end.tokens] if start.tokens else _opened(tokens[: end.tokens])
    reversed_text = column(text[::-1], dimensions.token_bits)
    starts = column(np.flatnonzero(text == EOS).astype(np.uint32))
    order = np.empty_like(text)
    first_slots = sort_suffixes(text, dimensions.words, order)
    # The last `</s>` opens no document, and it sorts first among its kind. It gets no slot.
    dropped = first_slots[EOS]
    order[1 : dropped + 1] = order[:dropped]
    first_slots[EOS + 1 :] -= 1
    samples = column(_samples(text, order[1 :: 1 << STRIDE_BITS], dimensions).view(np.uint32), 32)
    del text
    own_lines = column(lines[start.documents : end.documents], dimensions.line_bits)
    return [reversed_text, column(order[1:]), samples, column(first_slots), starts, own_lines]


def _samples(text: U32, positions: U32, dimensions: Dimensions) -> U64:
    """What lies beyond the last `</s>` is never compared."""
    samples = np.zeros(len(positions), np.uint64)
    for offset in range(1, dimensions.read_tokens + 1):
        samples <<= np.uint64(dimensions.token_bits)
        samples |= take(text, positions + offset)
    return samples


def _opened(documents: U32) -> U32:
    """Other shards start with the `</s>` of the document before them."""
    return np.concatenate([np.array([EOS], np.uint32), documents])


@kernel
def _pack(values: U32, bits: int, cells: Out[U64]) -> None:
    for i, value in enumerate(values):
        write(cells, i * bits, value)
