"""Writes ARPA text. Threads format blocks of lines, which are written in order."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import F32, I64, U8, U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import prefetch, store64
from ngram_lm.runtime.tasks.columns import Column, dense, spans, spans_in, whole
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import spell_run
from ngram_lm.storage.trie.tables import TableLevel, Tables
from ngram_lm.text.digits import put_fixed
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.spans import LF, SPACE, copy_text

LOG10_UNLISTED_UNK = -100  # What KenLM gives `<unk>` if an ARPA file has none.

_TAB = ord("\t")
_ZERO_TEXT = int.from_bytes(b"-99", "little")
_ROOM_FOR_NUMBERS = 96
_CELL = 16  # Bytes.
_LINES_AHEAD = 32


class _WordCells(NamedTuple):
    """Each word also has a cell: its text, a space, and their length in the last byte.

    One cache miss then brings all of it. The length is 0 for the few words that do not fit.
    """

    spelling: U8
    bounds: I64
    cells: U64

    @routine
    def put(self, word: Any, text: U8, position: Any) -> int:
        """The word and a space. Returns the position after them."""
        low, high = self.cells[np.uint64(2 * word)], self.cells[np.uint64(2 * word + 1)]
        store64(text, position, low)
        store64(text, position + 8, high)
        length = np.int64(high >> np.uint64(56))
        if length:
            return position + length
        end = copy_text(self.spelling, self.bounds[word], self.bounds[word + 1], text, position)
        text[end - 1] = SPACE
        return end


@kernel
def _fill_cells(spelling: U8, bounds: I64, cells: Out[U8]) -> None:
    for word in range(len(bounds) - 1):
        start, length = bounds[word], bounds[word + 1] - bounds[word]
        if length < _CELL:
            copy_text(spelling, start, start + length, cells, _CELL * word)
            cells[_CELL * word + length - 1], cells[_CELL * word + _CELL - 1] = SPACE, length


def arpa_text(tables: Tables, workspace: Workspace) -> Iterator[bytes | memoryview]:
    counts = (f"ngram {order}={size}\n" for order, size in enumerate(tables.ngrams, 1))
    yield f"\\data\\\n{''.join(counts)}".encode()
    vocabulary, keep = tables.vocabulary, workspace.allocator.keep
    description, spelling = tables.description, vocabulary.spelling.copy()
    if description.unk_spelling == "<UNK>":
        spelling[: len("<UNK>")] = list(b"<UNK>")
    is_listed = {UNK: description.lists_unk, BOS: description.has_bos, EOS: description.has_eos}
    cells = np.zeros(_CELL * len(vocabulary), np.uint8)
    _fill_cells(spelling, vocabulary.bounds, cells)
    words = [keep(spelling), keep(vocabulary.bounds), keep(cells.view(np.uint64))]
    longest_word = int(np.diff(vocabulary.bounds).max())
    for order, level in enumerate(tables.levels, 1):
        yield f"\n\\{order}-grams:\n".encode()
        above = tables.levels[order] if order < tables.order else None
        task = partial(_format_block, tables.levels[:order], above, words, longest_word)
        blocks = spans(len(level), workspace.block)
        if order == 1:
            special = [slice(word, word + 1) for word in is_listed if is_listed[word]]
            blocks = [*special, *spans_in(slice(EOS + 1, len(level)), workspace.block)]
        for pieces in workspace.stream(task, blocks, f"writing order {order}"):
            yield from (piece.data for piece in pieces)
    yield b"\n\\end\\\n"


def _format_block(
    levels: list[TableLevel],
    above: TableLevel | None,
    vocabulary: list[Column],
    longest_word: int,
    span: slice,
) -> list[U8]:
    words, probs = spell_run(levels, span).ravel(), dense(levels[-1].log10_probs, span)
    backoffs = probs[:0] if above is None else dense(above.log10_backoffs, span)
    longest_line = _ROOM_FOR_NUMBERS + len(levels) * longest_word
    pieces, done = [], 0
    while done < len(probs):
        text = np.empty(longest_line + (len(probs) - done) * (24 + 8 * len(levels)), np.uint8)
        room = len(text) - longest_line
        done, size = _format_lines(
            _WordCells(*map(whole, vocabulary)), words, probs, backoffs, done, room, text
        )
        pieces.append(text[:size])
    return pieces


@routine
def _put_number(value: Any, text: U8, position: Any) -> int:
    """Seven decimals. Returns the position after them."""
    if value <= LOG10_ZERO:
        store64(text, position, _ZERO_TEXT)
        return position + 3
    return put_fixed(min(value, 999.0), 7, text, position)


@kernel
def _format_lines(
    vocabulary: _WordCells,
    words: U32,
    probs: F32,
    backoffs: F32,
    line: int,
    room: int,
    text: Out[U8],
) -> tuple[int, int]:
    """From `line` on, until `room` is used. Returns the next line and the bytes written."""
    position, lines = 0, len(probs)
    order = len(words) // lines
    next_prob = probs[line]
    while line < lines and position <= room:
        # A load may have to wait for the addresses of earlier stores, so the numbers come first.
        prob, next_prob = next_prob, probs[np.uint64(min(line + 1, lines - 1))]
        backoff = backoffs[np.uint64(line)] if len(backoffs) else np.float32(0)
        position = _put_number(prob, text, position) + 1
        text[np.uint64(position - 1)] = _TAB
        ahead = min(line + _LINES_AHEAD, lines - 1)
        for place in range(order):
            prefetch(vocabulary.cells, 2 * words[np.uint64(place * lines + ahead)])
            position = vocabulary.put(words[np.uint64(place * lines + line)], text, position)
        if len(backoffs):
            text[np.uint64(position - 1)] = _TAB
            position = _put_number(backoff, text, position) + 1
        text[np.uint64(position - 1)] = LF
        line += 1
    return line, position
