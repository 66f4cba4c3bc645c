"""The rows that `score` prints: one for each line or record, or for each token."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from ngram_lm.cli.tables import Cells, Record, Table, TextColumn, Values, open_table
from ngram_lm.errors import warn
from ngram_lm.kernels import I64
from ngram_lm.model import Model
from ngram_lm.querying.scoring import Scored, Totals
from ngram_lm.querying.sentence import BITS_PER_LOG10
from ngram_lm.reading.files import is_stream
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.passage import Passage
from ngram_lm.reading.reader import PASSAGE_BYTES, paths_in, read
from ngram_lm.scorer import scorer_for, warn_if_mostly_unknown
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import EOS, UNK, Lexicon
from ngram_lm.writing.output import writing

_BY_ROW = ["line", "log10_prob", "tokens", "oov", "perplexity"]
_BY_TOKEN = ["line", "position", "token", "log10_prob", "surprisal", "order", "oov"]


def write_scores(
    model: Model,
    text: tuple[Path, ...],
    output: Path,
    report: Path | None,
    *,
    by_token: bool,
    style: str,
    bos: bool,
    eos: bool,
    spell_oov: bool,
    threads: int | None,
    progress: bool,
    **text_options: Any,
) -> None:
    options, paths = TextOptions(**text_options), paths_in(text) or []
    scorer = scorer_for(model.storage, options, bos, eos, spell_oov)
    # Threads would read ahead, and so keep someone at a pipe waiting for the last answer.
    is_live = any(map(is_stream, text))
    with ExitStack() as stack:
        table = stack.enter_context(open_table(output, style))
        page = None
        if report is not None:
            from ngram_lm.explaining.page import ScorePage

            page_file, page = stack.enter_context(writing(report)), ScorePage(repr(model), scorer)
        passages = read(text, options, PASSAGE_BYTES // (4 if by_token else 1), is_live)
        # Taking the text refuses malformed records before their other fields are looked at.
        first = [replace(passage, content=passage.text) for passage in islice(passages, 1)]
        rows = _Rows(table, by_token, len(paths) > 1, options.field)
        rows.begin(first)

        def render(passage: Passage, scored: Scored) -> tuple[Passage, Scored, Totals, memoryview]:
            totals = scored.totals()
            return passage, scored, totals, rows.render(passage, scored, totals)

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
    warn_if_mostly_unknown(oov, words)


@dataclass
class _Rows:
    table: Table
    by_token: bool
    names_files: bool
    field: str | None

    def begin(self, first: list[Passage]) -> None:
        """A table's columns for the records' other fields are those that its first records have."""
        self.names = ["file"] * self.names_files + (_BY_TOKEN if self.by_token else _BY_ROW)
        records = chain.from_iterable(map(self._others, first))
        self.carried = list(dict.fromkeys(chain.from_iterable(records)))
        self.table.begin(self.names + (self.carried if self.table.style != "jsonl" else []))

    def _others(self, passage: Passage) -> list[dict[str, Any]]:
        records = passage.other_fields() if passage.other_fields else []
        if not (clashes := set(chain.from_iterable(records)).intersection(self.names)):
            return records
        return [
            {f"input_{name}" if name in clashes else name: value for name, value in record.items()}
            for record in records
        ]

    def render(self, passage: Passage, scored: Scored, totals: Totals) -> memoryview:
        rows, figures = (
            _token_figures(scored, totals.tokens) if self.by_token else _row_figures(totals)
        )
        columns: list[Cells] = [np.array(passage.lines, np.int64)[rows], *figures]
        if self.names_files:
            parts = passage.parts
            owners = np.repeat(np.arange(len(parts)), [len(part.lines) for part in parts])
            columns.insert(0, Values([part.source for part in parts], owners[rows]))
        others = self._others(passage)
        if self.field is not None and self.table.style == "jsonl":
            return self.table.render(columns, Record(others, rows))
        for name in sorted(set(chain(*others)).difference(self.carried)):
            warn(f"the first records have no field {name!r}, so only --format jsonl can carry it")
        columns += [Values([record.get(name) for record in others], rows) for name in self.carried]
        return self.table.render(columns)


def _row_figures(totals: Totals) -> tuple[I64, list[Cells]]:
    with np.errstate(over="ignore"):
        perplexities = 10**totals.log10_perplexity
    log10_probs = np.where(totals.tokens, totals.log10_prob, np.nan)
    return np.arange(len(log10_probs)), [log10_probs, totals.tokens, totals.oov, perplexities]


def _token_figures(scored: Scored, sizes: I64) -> tuple[I64, list[Cells]]:
    chosen = np.flatnonzero(scored.predicted)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    positions = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[rows] + 1
    tokens, log10_probs = scored.framed.tokens[chosen], scored.log10_probs[chosen]
    lexicon = Lexicon(min(len(chosen), 1 << 14))
    ids = np.where(tokens == EOS, EOS, lexicon.add(scored.spans)[scored.framed.origins[chosen]])
    words = TextColumn(lexicon.spelling, ids)
    surprisals = 0 - log10_probs * BITS_PER_LOG10
    return rows, [positions, words, log10_probs, surprisals, scored.orders[chosen], tokens == UNK]
