"""Packs tables in the compact layout, an order at a time.

Each code depends on how common its value is in the whole order, so there are four passes: over the
back-off weights, the scales and ratios, the shapes, and at last the records. The runs of a pass are
the same in every workspace, and so are all sums, and the bytes.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import U8, U32
from ngram_lm.runtime.tasks.columns import Allocator, Column, dense, item, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.compact.bits import LARGEST_SHIFT
from ngram_lm.storage.compact.codebooks import Bins, Codebook, KeyTally, Numbering
from ngram_lm.storage.compact.encoding import (
    Codes,
    Coding,
    EncodedBlocks,
    count_bits,
    directory_entries,
    encode,
    shapes_of,
)
from ngram_lm.storage.compact.factoring import Factoring, Factors, LinkedLevel
from ngram_lm.storage.compact.sections import MOST_BLOCK_BITS, OrderHeader, deflated
from ngram_lm.storage.compact.shapes import (
    ADDED,
    CORRECTION_BITS,
    CORRECTION_STEP,
    DIRECT,
    measured,
)
from ngram_lm.storage.nglm import CELL, Packed, Section, as_section, whole_lines
from ngram_lm.storage.trie.level import Level, Run
from ngram_lm.storage.trie.tables import TableLevel, Tables

# What each order may add to the error of a log10 probability. As a factor it is under 1.002.
_ERROR = 0.0008
# An ensemble may scale up what the longer n-grams add, and with it their errors. Where they add
# little, as under add-one smoothing, the values are kept about as exactly as float32 allows.
_SMALL_SHARE, _FINE_ERROR = 0.02, 1e-12
# An order with fewer n-grams gets narrower bins. That costs few bytes, and its errors have fewer
# chances to cancel.
_MANY_NGRAMS, _NARROWEST = 1 << 15, 1 / 64
_RUN = 1 << 16  # Contexts, or about as many n-grams.
_SAMPLES, _SAMPLE_CONTEXTS = 4, 1 << 11


def pack(tables: Tables, workspace: Workspace) -> Packed:
    is_fine = tables.are_split and _share_above_unigrams(tables) < _SMALL_SHARE
    error = _FINE_ERROR if is_fine else _ERROR
    if tables.suffixes is None:
        from ngram_lm.storage.trie.completion import suffix_links

        workspace = workspace.at_home()
        tables = tables.contiguous(workspace)
        links: list[Column] = [*suffix_links(tables.levels, workspace)]
    else:
        links = [workspace.allocator.keep(np.zeros(len(tables.vocabulary), np.uint32))]
        links += tables.suffixes[1:]
    levels, spelling = tables.levels, tables.vocabulary.spelling
    streams = [deflated(spelling), deflated(dense(levels[0].log10_probs).view(np.uint8))]
    sections = deque[Section](workspace.allocator.keep(as_section(x)) for x in streams)
    headers = []
    for order, (below, level) in enumerate(pairwise(levels), 2):
        linked = LinkedLevel.of(below, level, links[order - 2 : order], workspace)
        block_bits = _block_bits(level) if order > 2 else MOST_BLOCK_BITS  # See `word_places`.
        header, books, records = _pack_order(linked, order, block_bits, error, workspace)
        headers.append(header._asdict())
        streams += books
        sections += [*map(as_section, books), *records]
    fields = {
        "layout": "compact",
        "ngrams": list(map(len, levels)),
        **tables.description.as_dict(),
        "spelling_bytes": spelling.nbytes,
        "deflated_bytes": list(map(len, streams)),
        "orders": headers,
    }
    return Packed(fields, sections)


def _share_above_unigrams(tables: Tables) -> float:
    """1 less the product of a typical back-off weight of each order."""
    weights = (x.log10_backoffs[:][np.diff(x.starts[:]) > 0] for x in tables.levels[1:])
    return 1 - 10.0 ** min(sum(float(np.median(each)) for each in weights if len(each)), 0)


def _block_bits(level: Level) -> int:
    """Long blocks save space and cost time. Each gets 20 to 40 n-grams, whatever is pruned."""
    contexts = len(level.starts) - 1
    return min((20 * contexts // max(len(level), 1)).bit_length(), MOST_BLOCK_BITS)


def _runs(level: Level, block_bits: int) -> list[Run]:
    """Each has a multiple of eight blocks, so its part of the directory is whole bytes."""
    step, contexts = 8 << block_bits, len(level.starts) - 1
    cuts = {cut // step * step for cut in level.runs(Workspace(block=_RUN)).contexts[:-1].tolist()}
    return [_run(level, *bounds) for bounds in pairwise(sorted(cuts | {contexts}))]


def _run(level: Level, start: int, stop: int) -> Run:
    return Run(slice(start, stop), slice(item(level.starts, start), item(level.starts, stop)))


def _pack_order(
    linked: LinkedLevel, order: int, block_bits: int, error: float, workspace: Workspace
) -> tuple[OrderHeader, list[U8], list[Section]]:
    """Also returns the deflated shapes and values, and then the directory and the blocks."""
    level, runs, label = linked.level, _runs(linked.level, block_bits), f"packing order {order}"
    error *= min(max(len(level) / _MANY_NGRAMS, _NARROWEST), 1)
    # The error of p(w|h) is that of u, or that of b(h) and p(w|h') together, whichever is larger.
    # So the scale and the ratio may share the whole bound of their order.
    backoff_bins, bins = Bins(error, keeps_zero=True), Bins(error * min(order, 4) / 2)
    tallies = workspace.stream(partial(_tally_backoffs, level, backoff_bins), runs)
    backoffs = Codebook.of(backoff_bins, KeyTally.total(tallies))

    factoring = _best_factoring(linked, backoffs, bins)
    factor = partial(_factor, linked, backoffs, factoring, bins, workspace.allocator)
    kept, tallied = _collected(workspace.stream(factor, runs, label), 2)
    scales, ratios = (Codebook.of(bins, tally) for tally in tallied)

    code = partial(_code, level, scales, ratios, workspace.allocator)
    kept, (shapes,) = _collected(workspace.stream(code, zip(runs, _taken(kept))), 1)
    coding, bits = _best_coding(shapes.commonest_first(), block_bits)

    books = backoffs.values, scales.values, ratios.values
    sizes = len(coding.shapes), len(backoffs.values), len(scales.values), len(ratios.values)
    # Each run is rounded up to a byte, and a read of the last bit takes eight bytes.
    header = OrderHeader(*sizes, block_bits, coding.shift, bits // 8 + len(runs) + 8)
    write = partial(_encode, Numbering.of(coding.shapes), coding)
    written = _joined(workspace.stream(write, _taken(kept)), header, level, workspace.allocator)
    return header, [deflated(coding.shapes), deflated(np.concatenate(books))], written


class _PackedRun(NamedTuple):
    columns: list[Column]  # For the next pass.
    tallies: list[KeyTally]


def _collected(
    results: Iterator[_PackedRun], count: int
) -> tuple[deque[list[Column]], list[KeyTally]]:
    kept, totals = deque[list[Column]](), [KeyTally.total([])] * count
    for result in results:
        kept.append(result.columns)
        totals = list(map(KeyTally.plus, totals, result.tallies))
    return kept, totals


def _kept(arrays: tuple[Any, ...], allocator: Allocator) -> list[Column]:
    return list(map(allocator.keep, arrays))


def _taken(kept: deque[list[Column]]) -> Iterator[list[Column]]:
    """Each run's columns are freed once they are used."""
    while kept:
        yield kept.popleft()


def _tally_backoffs(level: TableLevel, bins: Bins, run: Run) -> KeyTally:
    return bins.tally(dense(level.log10_backoffs, run.contexts))


def _best_factoring(linked: LinkedLevel, backoffs: Codebook, bins: Bins) -> Factoring:
    """Judged on a few short runs. A correction must be no coarser than the weight it corrects."""
    corrects = backoffs.bins.width >= CORRECTION_STEP
    bits = dict.fromkeys([Factoring(DIRECT), Factoring(ADDED), Factoring(ADDED, corrects)], 0.0)
    contexts = len(linked.level.starts) - 1
    for span in spans(contexts, max(-(-contexts // _SAMPLES), _SAMPLE_CONTEXTS)):
        run = _run(linked.level, max(span.stop - _SAMPLE_CONTEXTS, span.start), span.stop)
        for factoring in bits:
            factors = linked.factors(run, backoffs, factoring)
            bits[factoring] += bins.tally(factors.scales).bits + bins.tally(factors.ratios).bits
            bits[factoring] += CORRECTION_BITS * np.count_nonzero(factors.corrections)
    return min(bits, key=lambda factoring: round(bits[factoring]))


def _factor(
    linked: LinkedLevel,
    backoffs: Codebook,
    factoring: Factoring,
    bins: Bins,
    allocator: Allocator,
    run: Run,
) -> _PackedRun:
    factors = linked.factors(run, backoffs, factoring)
    tallies = [bins.tally(factors.scales), bins.tally(factors.ratios)]
    return _PackedRun(_kept(factors, allocator), tallies)


def _code(
    level: Level,
    scales: Codebook,
    ratios: Codebook,
    allocator: Allocator,
    job: tuple[Run, list[Column]],
) -> _PackedRun:
    run, columns = job
    factors = Factors(*map(dense, columns))
    codes = Codes(
        level.starts_in(run.contexts),
        factors.forms,
        factors.backoff_codes,
        factors.corrections,
        scales.codes(factors.scales),
        factors.keys,
        ratios.codes(factors.ratios),
    )
    shapes = shapes_of(codes)
    return _PackedRun(_kept((shapes, *codes), allocator), [KeyTally.of(shapes)])


def _best_coding(shapes: KeyTally, block_bits: int) -> tuple[Coding, int]:
    """With the bits that all the blocks then take."""
    numbers, counts = np.arange(len(shapes.keys), dtype=np.uint32), shapes.counts.astype(np.int64)
    measures = measured(shapes.keys)
    codings = (Coding(shapes.keys, measures, x, block_bits) for x in range(LARGEST_SHIFT + 1))
    return min(((x, count_bits(numbers, counts, x)) for x in codings), key=lambda pair: pair[1])


def _encode(numbering: Numbering, coding: Coding, columns: list[Column]) -> EncodedBlocks:
    shapes, *codes = map(dense, columns)
    return encode(Codes(*codes), numbering(shapes), coding)


@dataclass
class _Appended:
    """A section that is filled from its start, by this process alone."""

    column: Column
    size: int = 0

    @classmethod
    def of(cls, size: int, allocator: Allocator) -> "_Appended":
        return cls(allocator.column(CELL * whole_lines(size), np.uint8))

    def append(self, data: Any) -> None:
        self.column[self.size : self.size + len(data)] = data
        self.size += len(data)

    def __len__(self) -> int:
        return len(self.column) // CELL

    def __getitem__(self, span: slice) -> U32:
        return self.column[CELL * span.start : CELL * span.stop].view(np.uint32)


def _joined(
    runs: Iterator[EncodedBlocks], header: OrderHeader, level: Level, allocator: Allocator
) -> list[Section]:
    """The directory and the blocks."""
    sizes = header.section_bytes(len(level.starts) - 1, len(level))[2:]
    directory, blocks = (_Appended.of(size, allocator) for size in sizes)
    for run in runs:
        directory.append(directory_entries(run, blocks.size, *header.entry_bits(len(level))))
        blocks.append(run.data)
    for section in (directory, blocks):
        section.append(np.zeros(len(section.column) - section.size, np.uint8))
    return [directory, blocks]
