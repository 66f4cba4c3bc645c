"""Prints columns of numbers and of prepared text side by side, in one compiled loop."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import I64, U8, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import store64
from ngram_lm.text.digits import put_fixed, put_whole
from ngram_lm.text.spans import PADDING, copy_text

_DECIMALS = 6
_WHOLE, _FLOAT = -1, -2  # A column's kind. That of pieces is the number of the first one.
_LONGEST_NUMBER = 24
_INF, _MINUS_INF = (int.from_bytes(text, "little") for text in (b"inf", b"-inf"))
_E = ord("e")


class Pieces(NamedTuple):
    """A column whose cells are spans of one text. `rows` says which one each row has."""

    text: bytes
    starts: I64
    ends: I64
    rows: Any

    @classmethod
    def of(cls, cells: Sequence[bytes], rows: Any = None) -> "Pieces":
        bounds = np.cumsum([0, *map(len, cells)])
        return cls(b"".join(cells), bounds[:-1], bounds[1:], _or_each(rows, len(cells)))

    @classmethod
    def ending_in(cls, mark: bytes, text: bytes, rows: Any = None) -> "Pieces":
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(mark))
        return cls(text, np.append(0, ends + 1)[:-1], ends, _or_each(rows, len(ends)))

    def replaced(self, which: I64, cells: Sequence[bytes]) -> "Pieces":
        starts, ends, new = self.starts.copy(), self.ends.copy(), Pieces.of(cells)
        starts[which], ends[which] = new.starts + len(self.text), new.ends + len(self.text)
        return Pieces(self.text + new.text, starts, ends, self.rows)


def _or_each(rows: Any, count: int) -> Any:
    return np.arange(count) if rows is None else rows


def join(columns: Sequence[np.ndarray | Pieces], gaps: Sequence[bytes]) -> memoryview:
    """Each row has a gap before every cell, and one at its end. Whole numbers are not negative."""
    texts, kinds, cells, room = [Pieces.of(gaps)], [], [], 0
    for column in columns:
        if isinstance(column, Pieces):
            kinds.append(sum(len(each.starts) for each in texts))
            texts.append(column)
            cells.append(column.rows)
            room += int((column.ends - column.starts).take(column.rows).sum())
        else:
            kinds.append(_FLOAT if column.dtype.kind == "f" else _WHOLE)
            cells.append(
                np.asarray(column, np.float64).view(np.int64) if kinds[-1] == _FLOAT else column
            )
            room += _LONGEST_NUMBER * len(column)
    offsets = np.cumsum([0, *(len(each.text) for each in texts)])
    starts = np.concatenate([each.starts + offset for each, offset in zip(texts, offsets)])
    ends = np.concatenate([each.ends + offset for each, offset in zip(texts, offsets)])
    text = b"".join([*(each.text for each in texts), PADDING])
    joined = np.empty(room + len(cells[0]) * len(texts[0].text) + len(PADDING), np.uint8)
    table = np.concatenate(cells, dtype=np.int64)
    return joined[: _join(np.array(kinds, np.int64), table, text, starts, ends, joined)].data


@routine
def _put_float(value: float, joined: U8, position: int) -> int:
    """NaN is an empty cell."""
    if abs(value) < 1e12:
        return put_fixed(value, _DECIMALS, joined, position)
    if math.isfinite(value):
        exponent = math.floor(math.log10(abs(value)))
        position = put_fixed(value / 10.0 ** float(exponent), _DECIMALS, joined, position)
        joined[position] = _E
        return put_whole(exponent, joined, position + 1)
    store64(joined, position, _INF if value > 0 else _MINUS_INF)
    return position + 3 * (value > 0) + 4 * (value < 0)


@kernel
def _join(kinds: I64, table: I64, text: bytes, starts: I64, ends: I64, joined: Out[U8]) -> int:
    rows, position, last = len(table) // len(kinds), 0, len(kinds)
    for row in range(rows):
        for column in range(last):
            position = copy_text(text, starts[column], ends[column], joined, position)
            kind, cell = kinds[column], table[np.uint64(column * rows + row)]
            if kind == _WHOLE:
                position = put_whole(cell, joined, position)
            elif kind == _FLOAT:
                position = _put_float(np.int64(cell).view(np.float64), joined, position)
            else:
                piece = np.uint64(kind + cell)
                position = copy_text(text, starts[piece], ends[piece], joined, position)
        position = copy_text(text, starts[last], ends[last], joined, position)
    return position
