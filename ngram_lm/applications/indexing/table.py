"""The table of `overlap`: a row for each line or record, or for each token."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ngram_lm.applications.indexing.index_file import IndexFile
from ngram_lm.applications.indexing.overlap import PASSAGE_SIZE, Overlap
from ngram_lm.applications.tabulating.rows import Figures, Tabulator
from ngram_lm.errors import option, whole_number
from ngram_lm.runtime.arrays.suffixes import MAX_SUFFIXES
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import distinct
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, read_rows
from ngram_lm.text.writing.tables import Cells, TextColumn, Values

if TYPE_CHECKING:
    from ngram_lm.applications.indexing.page import OverlapPage

_Result = TypeVar("_Result")

_ROW_COLUMNS = ["tokens", "longest_match", "covered", "source_file", "source_line"]
_TOKEN_COLUMNS = ["position", "token", "order", "count", "context_count"]


class OverlapRows(Tabulator):
    page: "OverlapPage | None" = None  # Is shown every passage too.

    def __init__(
        self,
        index: IndexFile,
        options: TextOptions,
        min_length: int,
        tokens: bool,
        keep_text: bool = False,
    ) -> None:
        super().__init__(options, keep_text)
        self._index, self.tokenizer = index, index.tokenizer_for(options)
        self.min_length = whole_number(min_length, option("min_length"), 1, MAX_SUFFIXES)
        self._by_token, self.names = tokens, _TOKEN_COLUMNS if tokens else _ROW_COLUMNS

    def _read(self, text: Text, is_live: bool) -> Iterator[Passage]:
        options = self.options.with_eos_of(self.tokenizer)
        return self._with_rows(read_rows(text, options, PASSAGE_SIZE, is_live))

    def _measure(
        self,
        task: Callable[[Passage, Figures], _Result],
        passages: Iterable[Passage],
        workspace: Workspace,
    ) -> Iterator[_Result]:
        def run(passage: Passage) -> tuple[Passage, Overlap, _Result]:
            found = Overlap.of(self._index, self.tokenizer, passage)
            figures = self._of_tokens(found) if self._by_token else self._of_rows(found)
            return passage, found, task(passage, figures)

        for passage, found, result in workspace.stream(run, passages, "matching"):
            yield result
            if self.page is not None:
                self.page.add(passage, found)

    def _of_rows(self, found: Overlap) -> Figures:
        """A row without any match has no file, and the line 0."""
        ends, longest, covered = found.by_row(self.min_length)
        files, lines, _, _ = found.sources(ends)
        files[longest == 0], lines[longest == 0] = None, 0
        numbers: dict[str | None, int] = {}
        which = np.array([numbers.setdefault(file, len(numbers)) for file in files], np.int64)
        columns: list[Cells] = [found.tokens, longest, covered, Values(list(numbers), which), lines]
        return Figures(np.arange(len(ends)), columns)

    def _of_tokens(self, found: Overlap) -> Figures:
        (rows, positions, counts), (spelling, ids) = found.by_token(), distinct(found.words)
        written = self.tokenizer.segmenter.written(spelling.decode()).encode()
        return Figures(rows, [positions, TextColumn(written, ids), *counts])
