"""Rows, given a column and not a cell at a time, and what takes them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LAST_EXACT_INTEGER = 2**53  # Of a float.


class Values(NamedTuple):
    """A column of strings or other JSON values. `rows` says which one each row has."""

    values: Sequence[Any]
    rows: Any = None


class TextColumn(NamedTuple):
    """A column of strings, as UTF-8 with LF after each."""

    text: bytes
    rows: Any = None

    def as_values(self) -> Values:
        return Values(self.text.decode().split("\n")[:-1], self.rows)


class FurtherFields(Values):
    """Further fields for each row of JSON Lines, as dictionaries."""


Cells = np.ndarray | Values | TextColumn


def sliced(column: Any, span: slice) -> Any:
    """The same kind of column, with only some of its rows."""
    if isinstance(column, np.ndarray):
        return column[span]
    rows = np.arange(span.start, span.stop) if column.rows is None else column.rows[span]
    return column._replace(rows=rows)


def gathered(columns: Sequence[Any], order: NDArray[Any]) -> Cells:
    """Columns of one kind end to end, and then in this order. Text must have its `rows`."""
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)[order]
    offsets = accumulate((each.text.count(b"\n") for each in columns), initial=0)
    rows = np.concatenate([each.rows + offset for each, offset in zip(columns, offsets)])
    return TextColumn(b"".join(each.text for each in columns), rows[order])


class Table(ABC):
    style: str

    def begin(self, names: list[str]) -> None:
        self.names = names

    @abstractmethod
    def render(self, columns: list[Cells], rest: FurtherFields | None = None) -> Any:
        """Rows for `write`. Threads may call this."""

    @abstractmethod
    def write(self, rows: Any) -> None: ...


class ArrayTable(Table):
    """Keeps the rows, for Python."""

    style = "arrays"

    def __init__(self) -> None:
        self._parts: list[list[NDArray[Any]]] = []

    def render(self, columns: list[Cells], rest: FurtherFields | None = None) -> list[NDArray[Any]]:
        return list(map(_as_array, columns))

    def write(self, rows: list[NDArray[Any]]) -> None:
        self._parts.append(rows)

    def columns(self) -> dict[str, NDArray[Any]]:
        parts = self._parts or [[np.empty(0)] * len(self.names)]
        return {name: _typed(np.concatenate(own)) for name, own in zip(self.names, zip(*parts))}


def _as_array(column: Cells) -> NDArray[Any]:
    if isinstance(column, np.ndarray):
        return column.astype(np.int64) if column.dtype.kind == "u" else column
    values, rows = column.as_values() if isinstance(column, TextColumn) else column
    objects = np.fromiter(values, object, len(values))
    return objects if rows is None else objects[rows]


def _typed(column: NDArray[Any]) -> NDArray[Any]:
    """Objects that are all numbers become numbers, with NaN for None, unless that changes one."""
    kinds = set(map(type, column)) if column.dtype == object else set()
    numbers = kinds - {type(None)}
    if not numbers or not all(issubclass(kind, Real) for kind in numbers):
        return column
    if len(kinds) == 1:
        return np.array(column.tolist())
    integers = (abs(int(x)) for x in column if isinstance(x, Integral))
    if bool in kinds or max(integers, default=0) > _LAST_EXACT_INTEGER:
        return column
    return np.array(column.tolist(), None if kinds == numbers else float)
