"""Keeps the records that share no long run of tokens with an index."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ngram_lm.applications.filtering.choosing import Chooser, FilterReport
from ngram_lm.applications.filtering.criteria import RECORD, Eligibility, RecordScores, parts_of
from ngram_lm.applications.filtering.delivery import Delivery
from ngram_lm.applications.filtering.rule import Rule
from ngram_lm.applications.indexing.index_file import IndexFile
from ngram_lm.applications.indexing.overlap import Overlap
from ngram_lm.errors import OptionError, option, whole_number
from ngram_lm.runtime.arrays.suffixes import MAX_SUFFIXES
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

if TYPE_CHECKING:
    from ngram_lm.applications.indexing.page import OverlapPage


class MatchReport(FilterReport):
    def lines(self) -> Iterator[str]:
        yield (
            f"kept {self.kept_records:,} record(s) ({self.kept_tokens:,} tokens); dropped"
            f" {self.dropped_records:,} ({self.dropped_tokens:,} tokens) that had a longer match"
        )


@dataclass
class _MatchLimit:
    file: IndexFile
    tokenizer: Tokenizer
    max_match: int
    has_page: bool
    page: "OverlapPage | None" = None  # Of the last run.

    @property
    def model_names(self) -> list[str]:
        """None, so no record is ranked."""
        return []

    def stream(self, passages: Iterable[Passage], workspace: Workspace) -> Iterator[RecordScores]:
        if self.has_page:
            from ngram_lm.applications.indexing.page import OverlapPage

            self.page = OverlapPage(self.file.name, self.tokenizer, self.max_match + 1)
        for passage, found, scores in workspace.stream(self._judge, passages, "filtering"):
            if self.page:
                self.page.add(passage, found)
            yield scores

    def _judge(self, passage: Passage) -> tuple[Passage, Overlap, RecordScores]:
        found = Overlap.of(self.file, self.tokenizer, passage)
        records = np.zeros(len(found.tokens), RECORD)
        records["tokens"] = found.tokens
        records["state"][found.by_row(1)[1] > self.max_match] = Eligibility.OUT_OF_BOUNDS
        return passage, found, RecordScores(records, parts_of(passage, len(records)), 0, 0, [])


class MatchSelection(Delivery):
    """Iterate over it for what is kept, or `write` that out; then `report` has the counts.

    The keyword `report` names an HTML page, which shows why the other records were dropped.
    """

    _rule = Rule(0, math.inf, (), 0)
    _scorer: _MatchLimit
    _report_type = MatchReport

    def __init__(
        self,
        index: IndexFile,
        text: Text,
        *,
        max_match: int,
        resume: bool = False,
        report: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        scheduler: Any = None,
        progress: bool = False,
        **text_options: Any,
    ) -> None:
        options = TextOptions(**text_options)
        super().__init__(text, options, resume, report, (scheduler, threads, progress))
        if report is not None and (resume or scheduler is not None):
            raise OptionError(
                f"{option('report')} shows the matches of one whole run on this machine, so it"
                f" cannot take {option(resume=True)} or {option('scheduler')}"
            )
        max_match = whole_number(max_match, option("max_match"), 0, MAX_SUFFIXES)
        self._scorer = _MatchLimit(index, index.tokenizer_for(options), max_match, bool(report))
        self._model_files = list(filter(None, [index.path]))

    def _settings(self) -> dict[str, Any]:
        return {"max_match": self._scorer.max_match, "an index": self._scorer.file.checksum}

    def _html(self, chooser: Chooser) -> str:
        assert self._scorer.page is not None
        return self._scorer.page.to_html()
