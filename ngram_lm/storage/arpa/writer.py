"""Writes ARPA text. Threads format blocks of lines, which are written in order."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ngram_lm.kernels import F32, I64, U8, U32, Out, kernel, routine
from ngram_lm.kernels.instructions import prefetch, store64
from ngram_lm.tasks.columns import Column, dense, spans, spans_in, whole
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.digits import put_fixed
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.spans import LF, SPACE, copy_text
from ngram_lm.trie.level import spell_run
from ngram_lm.trie.tables import TableLevel, Tables

LOG10_ZERO = -99  # How ARPA files spell log 0.

_TAB = ord("\t")
_ZERO_TEXT = int.from_bytes(b"-99", "little")
_ROOM_FOR_NUMBERS = 96


def arpa_text(tables: Tables, workspace: Workspace) -> Iterator[bytes | memoryview]:
    counts = (f"ngram {order}={size}\n" for order, size in enumerate(tables.ngrams, 1))
    yield f"\\data\\\n{''.join(counts)}".encode()
    vocabulary, keep = tables.vocabulary, workspace.allocator.keep
    description, spelling = tables.description, vocabulary.spelling.copy()
    if description.unk_spelling == "<UNK>":
        spelling[: len("<UNK>")] = list(b"<UNK>")
    is_listed = {UNK: description.lists_unk, BOS: description.has_bos, EOS: description.has_eos}
    words = (
        keep(spelling),
        keep(vocabulary.bounds),
        int(np.diff(vocabulary.bounds).max()),
    )
    for order, level in enumerate(tables.levels, 1):
        yield f"\n\\{order}-grams:\n".encode()
        above = tables.levels[order] if order < tables.order else None
        task = partial(_format_block, tables.levels[:order], above, *words)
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
    spelling: Column,
    bounds: Column,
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
            whole(spelling), whole(bounds), words, probs, backoffs, done, room, text
        )
        pieces.append(text[:size])
    return pieces


@routine
def _put_number(value: float, text: U8, position: Any) -> int:
    """Seven decimals. Returns the position after them."""
    if value <= LOG10_ZERO:
        store64(text, position, _ZERO_TEXT)
        return position + 3
    return put_fixed(min(value, 999.0), 7, text, position)


@kernel
def _format_lines(
    spelling: U8,
    bounds: I64,
    words: U32,
    probs: F32,
    backoffs: F32,
    line: int,
    room: int,
    text: Out[U8],
) -> tuple[int, int]:
    """From `line` on, until `room` is used. Returns the next line and the bytes written."""
    position, last = 0, len(words) - 1
    while line < len(probs) and position <= room:
        position = _put_number(probs[line], text, position)
        separator = _TAB
        for place in range(line, len(words), len(probs)):
            prefetch(bounds, words[np.uint64(min(place + 16, last))])
            prefetch(spelling, bounds[words[np.uint64(min(place + 8, last))]])
            word = words[np.uint64(place)]
            text[np.uint64(position)], separator = separator, SPACE
            position = copy_text(
                spelling, bounds[word], bounds[word + np.uint64(1)] - 1, text, position + 1
            )
        if len(backoffs):
            text[position] = _TAB
            position = _put_number(backoffs[line], text, position + 1)
        text[position] = LF
        position, line = position + 1, line + 1
    return line, position
