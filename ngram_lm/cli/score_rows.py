"""The rows that `score` prints: one for each line or record, token or word."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from ngram_lm.api.model import Model
from ngram_lm.cli.score_figures import COLUMNS, figures
from ngram_lm.cli.tables import Cells, Record, Table, Values, open_table
from ngram_lm.errors import warn
from ngram_lm.runtime.kernels import F64, I64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.passages import Scored, Totals
from ngram_lm.scoring.scorer import document_scorers, scorer_for, warn_if_mostly_unknown
from ngram_lm.text.reading.files import is_stream
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import PASSAGE_BYTES, paths_in, read
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.writing.output import writing

_SPARE_COLUMNS = 100  # For fields that few records have. Each takes a cell in every row.


def write_scores(
    model: Model,
    text: tuple[Path, ...],
    output: Path,
    report: Path | None,
    *,
    unit: str,
    entropy: bool,
    group: tuple[str, ...],
    style: str,
    bos: bool,
    eos: bool,
    spell_oov: bool | None,
    threads: int | None,
    progress: bool,
    **text_options: Any,
) -> None:
    options = TextOptions(**text_options)
    paths = paths_in(text, options) or []
    if options.field is None:
        scorer = scorer_for(model.storage, options, bos, eos, bool(spell_oov))
    else:
        [scorer] = document_scorers([model.storage], options, bos, eos, spell_oov)
    tokenizer, entropies = scorer.settings.tokenizer, scorer.entropies if entropy else None
    # Threads would read ahead, and so keep someone at a pipe waiting for the last answer.
    is_live = any(map(is_stream, text))
    with ExitStack() as stack:
        table = stack.enter_context(open_table(output, style))
        page = None
        if report is not None:
            from ngram_lm.evaluation.explaining.page import ScorePage

            page_file, page = stack.enter_context(writing(report)), ScorePage(repr(model), scorer)
        size = PASSAGE_BYTES // (1 if unit == "lines" else 4)
        passages: Iterator[Passage] = read(paths, options.with_eos_of(tokenizer), size, is_live)
        if group:
            from ngram_lm.text.reading.groups import grouped

            passages = grouped(passages, group, tokenizer, 1 if is_live else size)
        # Taking the text refuses malformed records before their other fields are looked at.
        first = [replace(each, content=each.parsed) for each in islice(passages, 1)]
        rows = _Rows(table, unit, tokenizer, entropies, len(paths) > 1, options)
        rows.begin(first)

        def render(passage: Passage, scored: Scored) -> tuple[Passage, Scored, Totals, memoryview]:
            return passage, scored, scored.totals(), rows.render(passage, scored)

        workspace = Workspace.local(
            1 if is_live else threads, progress and table.style != "aligned"
        )
        oov = words = 0
        for passage, scored, totals, rendered in scorer.stream(
            render, chain(first, passages), workspace
        ):
            table.write(rendered)
            oov, words = oov + totals.oov.sum(), words + totals.words.sum()
            if page is not None:
                page.add(passage, scored)
        if page is not None:
            page_file.write(page.to_html().encode())
    if rows.left_out:
        warn(
            f"the table has no column for some fields, such as {min(rows.left_out)!r:.60}, that few"
            " or none of the first records have; --format jsonl carries them all"
        )
    warn_if_mostly_unknown(oov, words)


@dataclass
class _Rows:
    table: Table
    unit: str
    tokenizer: Tokenizer
    entropies: Callable[[Scored], F64] | None
    names_files: bool
    options: TextOptions
    left_out: set[str] = field(default_factory=set)  # A field of each passage that lost some.

    def begin(self, first: list[Passage]) -> None:
        """A table's columns for the records' other fields are those that its first records have."""
        self.names = ["file"] * self.names_files + ["line"] + ["id"] * bool(self.options.ids)
        self.names += COLUMNS[self.unit] + ["entropy"] * bool(self.entropies)
        records = list(chain.from_iterable(map(self._others, first)))
        uses = Counter(chain.from_iterable(records))
        commonest = dict(uses.most_common(_SPARE_COLUMNS + 2 * uses.total() // (len(records) or 1)))
        self.carried = [name for name in uses if name in commonest]
        self.table.begin(self.names + (self.carried if self.table.style != "jsonl" else []))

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
        records = passage.other_fields() if passage.other_fields else []
        if set(self.names).isdisjoint(chain.from_iterable(records)):
            return records
        return [{self._renamed(name, each): each[name] for name in each} for each in records]

    def _renamed(self, name: str, record: dict[str, Any]) -> str:
        """A field whose name is that of a column gets a prefix, as often as it takes."""
        is_taken = name in self.names
        while is_taken:
            name = f"input_{name}"
            is_taken = name in record
        return name

    def render(self, passage: Passage, scored: Scored) -> memoryview:
        rows, columns, first_tokens = figures(self.unit, passage, scored, self.tokenizer)
        columns = self._origins(passage, rows) + columns
        if self.entropies:
            columns.append(self.entropies(scored)[first_tokens])
        others = self._others(passage)
        if self.options.field is not None and self.table.style == "jsonl":
            return self.table.render(columns, Record(others, rows))
        if left_out := set(chain(*others)).difference(self.carried):
            self.left_out.add(min(left_out))
        columns += [Values([record.get(name) for record in others], rows) for name in self.carried]
        return self.table.render(columns)
