"""Takes a text to a table. A row has its origin, its figures, and its record's other fields."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ngram_lm.errors import OptionError, option, warn
from ngram_lm.runtime.kernels import I64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.unknown_words import warn_if_mostly_unknown
from ngram_lm.text.reading.files import is_stream
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, paths_in
from ngram_lm.text.writing.tables import ArrayTable, Cells, FurtherFields, Table, TextColumn, Values

_Result = TypeVar("_Result")

_SPARE_COLUMNS = 100  # For fields that few records have. Each takes a cell in every row.


class Figures(NamedTuple):
    """Of one passage."""

    records: I64  # The line or record that each row comes from.
    columns: list[Cells]
    oov: int = 0
    words: int = 0


class Tabulator(ABC):
    """A subclass reads the passages and works out their figures."""

    names: list[str]  # Of the figures.

    def __init__(self, options: TextOptions, keep_text: bool) -> None:
        if options.unwrap:
            raise OptionError(
                f"a row stands for a line or record, so {option(unwrap=True)} cannot join lines"
            )
        self.options, self.keep_text = options, keep_text

    @abstractmethod
    def _read(self, text: Text, is_live: bool) -> Iterator[Passage]:
        """It takes them through `_with_rows`."""

    def _figures(self, passage: Passage) -> Figures:
        """A subclass has either this, or a `_measure` of its own."""
        raise NotImplementedError

    def _measure(
        self,
        task: Callable[[Passage, Figures], _Result],
        passages: Iterable[Passage],
        workspace: Workspace,
    ) -> Iterator[_Result]:
        """Applies the task on the threads."""
        return workspace.stream(lambda each: task(each, self._figures(each)), passages, "scoring")

    def check_files(self, paths: list[Path]) -> None:  # noqa: B027
        """A subclass may refuse some by their names, before any rows are written."""

    def _with_rows(self, passages: Iterable[Passage]) -> Iterator[Passage]:
        """Numbers Python's sentences. Under `--keep-text`, the text is among the other fields."""
        first = 1
        for passage in passages:
            if not (passage.lines or passage.other_fields):
                passage = replace(passage, lines=range(first, first := first + len(passage.rows)))
            yield _with_text(passage) if self.keep_text else passage

    def columns(self, text: Text, workspace: Workspace) -> dict[str, np.ndarray]:
        self.write(text, table := ArrayTable(), workspace)
        return table.columns()

    def write(self, text: Text, table: Table, workspace: Workspace) -> None:
        paths = paths_in(text, self.options)
        self.check_files(paths or [])
        # Threads would read ahead, and so keep someone at a pipe waiting for the last answer.
        is_live = any(map(is_stream, paths or ()))
        threads = 1 if is_live else workspace.threads
        workspace = Workspace(threads, workspace.progress and table.style != "aligned")
        passages = self._read(text if paths is None else paths, is_live)
        first = _up_to_first_row(passages)
        rows, oov, words = _Rows(self, table, len(paths or ()) > 1, first), 0, 0
        for rendered, figures in self._measure(rows.render, chain(first, passages), workspace):
            table.write(rendered)
            oov, words = oov + figures.oov, words + figures.words
        if rows.left_out:
            warn(
                f"the table has no column for some fields, such as {min(rows.left_out)!r:.60}, that"
                " few or none of the first records have; JSON Lines would carry them all"
            )
        warn_if_mostly_unknown(oov, words)


def _up_to_first_row(passages: Iterator[Passage]) -> list[Passage]:
    """An empty shard shows no fields. With no passage at all, the columns would have no types."""
    first = []
    for passage in passages:
        # Taking the text refuses malformed records before their other fields are looked at.
        first.append(replace(passage, content=passage.parsed))
        if passage.lines:
            break
    return first or [Passage(b"", [])]


def _with_text(passage: Passage) -> Passage:
    if not passage.other_fields:
        return passage
    parts, fields = list(map(_with_text, passage.joined)), partial(passage.other_fields, True)
    return replace(passage, other_fields=fields, joined=parts)


def _texts(passage: Passage, rows: I64) -> Cells:
    """Python's strings come as they were given, with their line breaks."""
    given = passage.original if isinstance(passage.original, list) and not passage.ids else []
    if given and all(isinstance(each, str) for each in given):
        return Values(given, rows)
    return TextColumn(passage.text, rows)


class _Rows:
    def __init__(
        self, tabulator: Tabulator, table: Table, names_files: bool, first: list[Passage]
    ) -> None:
        """A table's columns for the records' other fields are those that its first records have."""
        self.table, self.names_files, self.keep_text = table, names_files, tabulator.keep_text
        self.options = options = tabulator.options
        self.adds_text = self.keep_text and options.field is None
        self.names = ["file"] * names_files + ["line"] + ["id"] * bool(options.ids)
        self.names += tabulator.names + ["text"] * self.adds_text
        self.left_out: set[str] = set()  # A field of each passage that lost some.
        records = [each for x in first for each in self._typed_columns(x) or self._others(x)]
        uses = Counter(chain.from_iterable(records))
        commonest = dict(uses.most_common(_SPARE_COLUMNS + 2 * uses.total() // (len(records) or 1)))
        self.carried = [name for name in uses if name in commonest]
        table.begin(self.names + (self.carried if table.style != "jsonl" else []))

    def render(self, passage: Passage, figures: Figures) -> tuple[Any, Figures]:
        rows = figures.records
        columns = self._origins(passage, rows) + figures.columns
        if self.adds_text:
            columns.append(_texts(passage, rows))
        if self.options.field is not None and self.table.style == "jsonl":
            return self.table.render(columns, FurtherFields(self._others(passage), rows)), figures
        if others := self._typed_columns(passage):
            values = [others[0].get(name, [None] * len(passage.lines)) for name in self.carried]
        else:
            others = self._others(passage)
            values = [[record.get(name) for record in others] for name in self.carried]
        if left_out := set(chain(*others)).difference(self.carried):
            self.left_out.add(min(map(str, left_out)))
        return self.table.render(columns + [Values(each, rows) for each in values]), figures

    def _origins(self, passage: Passage, rows: I64) -> list[Cells]:
        """The columns `file`, `line` and `id`."""
        parts = passage.parts
        lines = (passage.members or passage).lines
        columns: list[Cells] = [np.array(lines, np.int64)[rows]]
        if self.names_files:
            owners = np.searchsorted(np.cumsum([len(x.lines) for x in parts[:-1]]), rows, "right")
            columns.insert(0, Values([part.source for part in parts], owners))
        return columns + [Values(passage.ids or [], rows)] * bool(self.options.ids)

    def _others(self, passage: Passage) -> list[dict[str, Any]]:
        return self._apart(passage.other_fields() if passage.other_fields else [])

    def _typed_columns(self, passage: Passage) -> list[dict[str, Any]]:
        """From Parquet to Parquet, the other fields keep their types. They come as one record."""
        is_parquet = self.options.field is not None and not isinstance(passage.original, list)
        if not (is_parquet and self.table.style == "parquet"):
            return []
        from ngram_lm.text.reading.parquet import other_columns

        return self._apart(
            [other_columns(passage.original, str(self.options.field), self.keep_text)]
        )

    def _apart(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if set(self.names).isdisjoint(chain.from_iterable(records)):
            return records
        return [{self._renamed(name, each): each[name] for name in each} for each in records]

    def _renamed(self, name: str, others: Collection[str]) -> str:
        """A field whose name is that of a column gets a prefix, as often as it takes."""
        is_taken = name in self.names
        while is_taken:
            name = f"input_{name}"
            is_taken = name in others or name in self.names
        return name
