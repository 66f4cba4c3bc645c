"""The rows that `overlap` prints: one for each line or record, or for each token."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ngram_lm.applications.indexing.index_file import IndexFile
from ngram_lm.applications.indexing.overlap import (
    PASSAGE_SIZE,
    ROW_COLUMNS,
    TOKEN_COLUMNS,
    Overlap,
    each_overlap,
)
from ngram_lm.cli.tables import Cells, TextColumn, Values, open_table
from ngram_lm.runtime.kernels import I64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.reading.files import is_stream
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import paths_in, read
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.writing.output import writing


def write_overlap(
    index: IndexFile,
    text: tuple[Path, ...],
    output: Path,
    report: Path | None,
    *,
    min_length: int,
    tokens: bool,
    style: str,
    threads: int | None,
    progress: bool,
    **text_options: Any,
) -> None:
    options = TextOptions(**text_options)
    paths, tokenizer = paths_in(text, options) or [], index.tokenizer_for(options)
    # Threads would read ahead, and so keep someone at a pipe waiting for the last answer.
    is_live, names_files = any(map(is_stream, text)), len(paths) > 1
    names = ["file"] * names_files + ["line"] + ["id"] * bool(options.ids)
    names += ("position", "token", *TOKEN_COLUMNS) if tokens else ROW_COLUMNS
    with ExitStack() as stack:
        table, page = stack.enter_context(open_table(output, style, names)), None
        if report is not None:
            from ngram_lm.applications.indexing.page import OverlapPage

            page_file = stack.enter_context(writing(report))
            page = OverlapPage(index.name, tokenizer, min_length)

        def render(passage: Passage, found: Overlap) -> tuple[Passage, Overlap, memoryview]:
            rows, columns = _by_token(found, tokenizer) if tokens else _by_row(found, min_length)
            return passage, found, table.render(_origins(passage, rows, names_files) + columns)

        workspace = Workspace.local(
            1 if is_live else threads, progress and table.style != "aligned"
        )
        passages = read(paths, options.with_eos_of(tokenizer), PASSAGE_SIZE, is_live)
        for passage, found, rows in each_overlap(render, index, tokenizer, passages, workspace):
            table.write(rows)
            if page is not None:
                page.add(passage, found)
        if page is not None:
            page_file.write(page.to_html().encode())


def _by_row(found: Overlap, min_length: int) -> tuple[I64, list[Cells]]:
    *figures, files, lines = found.by_row(min_length)
    numbers: dict[str | None, int] = {}
    which = np.array([numbers.setdefault(file, len(numbers)) for file in files], np.int64)
    sources = [Values(list(numbers), which), Values([line or None for line in lines.tolist()])]
    return np.arange(len(files)), figures + sources


def _by_token(found: Overlap, tokenizer: Tokenizer) -> tuple[I64, list[Cells]]:
    (rows, positions, figures), (spelling, ids) = found.by_token(), found.written(tokenizer)
    return rows, [positions, TextColumn(spelling.encode(), ids), *figures]


def _origins(passage: Passage, rows: I64, names_files: bool) -> list[Cells]:
    parts = passage.parts
    owners = np.searchsorted(np.cumsum([len(x.lines) for x in parts[:-1]]), rows, "right")
    columns: list[Cells] = [Values([part.source for part in parts], owners)] * names_files
    columns.append(np.array(passage.lines, np.int64)[rows])
    return columns + [Values(passage.ids or [], rows)] * (passage.ids is not None)
