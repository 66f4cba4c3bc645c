"""Writes the probing type, with the entries that `build_binary` makes of the model's ARPA file."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from ngram_lm.errors import file_errors, warn
from ngram_lm.runtime.arrays.exchange import histogram
from ngram_lm.runtime.arrays.limits import require_within
from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import F32, U32, Out, kernel
from ngram_lm.runtime.kernels.instructions import store64
from ngram_lm.runtime.tasks.columns import Column, FileColumn, dense, whole
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.arpa.writer import LOG10_UNLISTED_UNK
from ngram_lm.storage.kenlm.filling import Entries, HashTable
from ngram_lm.storage.kenlm.hashing import hashes_of
from ngram_lm.storage.kenlm.header import MAX_WORDS, KenlmHeader
from ngram_lm.storage.kenlm.probing import (
    TOP_CELLS,
    WORD_SLOT,
    TableExtent,
    extended_key,
    slots_for,
)
from ngram_lm.storage.trie.completion import checked_suffix_links, with_suffixes
from ngram_lm.storage.trie.level import padded, spell_run
from ngram_lm.storage.trie.tables import TableLevel, Tables
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.spans import Spans

_USUAL_MAX_ORDER = 6
_ROUNDS_TO_0 = 5e-8  # In ARPA's seven decimals.
_WORD_CELLS, _INNER_CELLS = 3, TOP_CELLS + 1


def write_probing(tables: Tables, path: Path, purpose: str, workspace: Workspace) -> None:
    _warn_of_limits(tables)
    if tables.suffixes is None or tables.order == 1:  # KenLM needs two orders.
        tables = with_suffixes(tables, workspace := workspace.at_home()).contiguous(workspace)
        tables = replace(tables, levels=padded(tables.levels, 2, workspace.allocator))
        tables = replace(tables, suffixes=[*checked_suffix_links(tables.levels, workspace)])
    assert tables.suffixes is not None
    levels, description = tables.levels, tables.description
    is_listed = np.ones(len(tables.vocabulary), np.bool_)
    is_listed[[BOS, EOS]] = description.has_bos, description.has_eos
    file_ids = workspace.allocator.keep((np.cumsum(is_listed) - 1).astype(np.uint32) * is_listed)
    # In memory a histogram is a single task, so it is the orders that share the threads.
    as_suffix = (workspace if workspace.allocator.folder is None else Workspace()).run(
        lambda x: histogram(x[0], len(x[1]), workspace), list(zip(tables.suffixes[1:], levels))
    )
    orders = [_Order(levels[:n], levels[n], x, file_ids) for n, x in enumerate(as_suffix, 1)]
    orders.append(_Order(levels, None, None, file_ids))

    *special, others = tables.vocabulary.lines.split(b"\n", EOS + 1)
    spelling = b"\n".join([*compress(special, is_listed), others])
    counts, words = tables.ngrams, Spans.of_lines(spelling)
    require_within(MAX_WORDS, counts[0], "the number of words", "write ARPA or .nglm")
    header = KenlmHeader.of_probing(counts)
    start = header.encoded() + np.array([0, len(words)], np.uint32).tobytes()
    unigrams = np.zeros((counts[0] + 1, 2), np.uint32)
    values = orders[0].cells(slice(0, len(is_listed))).reshape(-1, _INNER_CELLS)
    unigrams[: len(words)] = values[is_listed, 2:]
    if not description.lists_unk:
        unigrams.view(np.float32)[UNK] = LOG10_UNLISTED_UNK, 0
    word_slots = np.empty(len(words) - 1, WORD_SLOT)
    word_slots["hash"], word_slots["id"] = hashes_of(words[1:]), np.arange(1, len(words))

    extents = [TableExtent.of(len(start) // 4, _WORD_CELLS, slots_for(counts[0], header))]
    for order, count in zip(orders[1:], counts[1:]):
        cell = extents[-1].end + unigrams.size * (len(extents) == 1)
        extents.append(TableExtent.of(cell, order.width, slots_for(count, header)))
    with file_errors(purpose), path.open("wb") as file:
        file.write(start)
        file.seek(4 * extents[0].end)
        file.write(unigrams.data)
        file.seek(4 * extents[-1].end)
        file.write(spelling.replace(b"\n", b"\0"))
    cells = FileColumn(str(path.absolute()), np.dtype(np.uint32), extents[-1].end, purpose)
    word_cells = partial(_word_cells, workspace.allocator.keep(word_slots.view(np.uint32)))
    tasks: list[tuple[Entries, int]] = [(word_cells, len(word_slots))]
    tasks += zip([order.cells for order in orders[1:]], counts[1:])
    # The largest go first, so that little is left for the disk to take at the end.
    for extent, (entries, count) in reversed(list(zip(extents, tasks))):
        HashTable(cells, extent).fill(entries, count, workspace)


def _word_cells(cells: Column, span: slice) -> U32:
    return cells[span.start * _WORD_CELLS : span.stop * _WORD_CELLS]


def _warn_of_limits(tables: Tables) -> None:
    if tables.order > _USUAL_MAX_ORDER:
        warn(
            f"KenLM loads a model of order {tables.order} only if it was compiled with a"
            f" KENLM_MAX_ORDER that high; the usual one is {_USUAL_MAX_ORDER}"
        )
    if not (tables.description.has_bos and tables.description.has_eos):
        warn("the model lacks <s> or </s>, and KenLM will score such a marker as an unknown word")


@dataclass(frozen=True)
class _Order:
    levels: list[TableLevel]  # Up to this one.
    above: TableLevel | None
    as_suffix: Column | None  # For each n-gram, how many longer ones end with it.
    file_ids: Column

    @property
    def width(self) -> int:
        return TOP_CELLS if self.above is None else _INNER_CELLS

    def cells(self, span: slice) -> U32:
        """A positive sign says that a longer n-gram ends, or starts, with this one."""
        cells = np.empty((span.stop - span.start, self.width), np.uint32)
        _make_keys(
            spell_run(self.levels, span).ravel(), whole(self.file_ids), self.width, cells.ravel()
        )
        probs, backoffs = dense(self.levels[-1].log10_probs, span), np.empty(0, np.float32)
        starts = as_suffix = np.empty(0, np.uint32)
        if self.above is not None and self.as_suffix is not None:
            backoffs, starts = dense(self.above.log10_backoffs, span), self.above.starts_in(span)
            as_suffix = self.as_suffix[span]
        _make_values(probs, backoffs, starts, as_suffix, cells.view(np.float32).ravel())
        return cells.ravel()


@kernel
def _make_keys(words: U32, file_ids: U32, width: int, cells: Out[U32]) -> None:
    """`words` has every n-gram's first word, then every one's second."""
    size = len(cells) // width
    for i in range(size):
        place = len(words) - size + i
        key = np.uint64(file_ids[words[np.uint64(place)]])
        while place >= size:
            place -= size
            key = extended_key(key, file_ids[words[np.uint64(place)]])
        store64(cells, i * width, key)


@kernel
def _make_values(
    log10_probs: F32, log10_backoffs: F32, starts: U32, as_suffix: U32, cells: Out[F32]
) -> None:
    width = _INNER_CELLS if len(log10_backoffs) else TOP_CELLS
    for i in range(len(log10_probs)):
        cells[np.uint64(i * width + 2)] = -min(abs(log10_probs[i]), np.float32(-LOG10_ZERO))
    for i in range(len(log10_backoffs)):
        cells[np.uint64(i * width + 2)] *= np.float32(1 - 2 * np.int32(as_suffix[i] > 0))
        zero = np.float32(0) * np.float32(2 * np.int32(starts[i + 1] > starts[i]) - 1)
        weight = max(log10_backoffs[i], np.float32(LOG10_ZERO))
        cells[np.uint64(i * width + 3)] = zero if abs(weight) < _ROUNDS_TO_0 else weight
