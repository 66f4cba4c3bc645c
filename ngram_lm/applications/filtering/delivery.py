"""Hands on the records that are kept: to a loop, to a file or to a folder."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ngram_lm.applications.filtering.choosing import Chooser, FilterReport
from ngram_lm.applications.filtering.copying import (
    Destination,
    copy_to_file,
    copy_to_files,
    kept_rows,
)
from ngram_lm.applications.filtering.passes import Input, KeptRecords, Passes, ScoresRecords
from ngram_lm.applications.filtering.rule import Rule
from ngram_lm.errors import OptionError, option
from ngram_lm.runtime.tasks.cluster import connect
from ngram_lm.runtime.tasks.spool import Spool
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text, given_paths, paths_in
from ngram_lm.text.writing.folders import Journal, refuse_resuming
from ngram_lm.text.writing.output import page_named, refuse_overwriting, writing


class Delivery(ABC):
    """A subclass says how the records are scored, and by what rule they are kept."""

    _rule: Rule
    _scorer: ScoresRecords
    _model_files: list[Path]  # No output may replace them.
    _report_type = FilterReport

    def __init__(
        self,
        text: Text,
        options: TextOptions,
        resume: bool,
        report: str | os.PathLike[str] | None,
        running: tuple[Any, int | None, bool],
    ) -> None:
        """`running` is the scheduler, the threads, and whether to show progress."""
        if options.unwrap:
            raise OptionError(
                f"filter keeps lines as they are, so it cannot take {option(unwrap=True)}"
            )
        self._text, self._options, self._resume = text, options, resume
        self._connect = partial(connect, *running)
        self._page = None if report is None else page_named(report)
        self.report = self._report_type()

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """What the output depends on besides the text, each by its keyword or a description."""

    @abstractmethod
    def _html(self, chooser: Chooser) -> str:
        """The page, after a run."""

    def __iter__(self) -> Iterator[Any]:
        """Python's sentences and mappings come as they were given, and a table's rows as `dict`.

        Lines and records of text files come as `str`, without their line ends. With `buckets`,
        each comes in a pair, after the number of its bucket.
        """
        with self._without_output() as passes:
            for bucket, row in kept_rows(passes.chosen()):
                yield (bucket, row) if self._rule.buckets else row

    def survey(self) -> FilterReport:
        """Only the counts, the quantiles and the page."""
        with self._without_output() as passes:
            deque(passes.chosen(), 0)
        return self.report

    def write(self, output: str | os.PathLike[str]) -> FilterReport:
        """To one file; or to a folder, with one file for each input."""
        refuse_overwriting([output, self._page], [])
        destination = Destination(
            self._text, output, self._options, self._rule.buckets, self._resume, self._model_files
        )
        if (folder := destination.folder) is None:
            with self._passes(destination.sources) as passes:
                copy_to_file(passes.chosen(), destination)
            return self.report
        with (
            folder.journal(self._settings(), self._resume, filter(None, [self._page])) as journal,
            self._passes(folder.sources) as passes,
        ):
            self._fill_folder(passes, dict(zip(passes.text, folder.sources)), journal)
        return self.report

    def _fill_folder(self, passes: Passes, sources: dict[Path, Path], journal: Journal) -> None:
        """`sources` gives the journal's name for each file that the passes read."""
        unfinished = journal.unfinished
        targets = {path: unfinished[own] for path, own in sources.items() if own in unfinished}
        passes.keep_log(journal.path / "scores", targets)
        if passes.is_remote:
            inputs = ((each, list(choices)) for each, choices in passes.ranked())
            jobs = (
                (x, choices, targets[x.text[0]]) for x, choices in inputs if x.text[0] in targets
            )
            for path in passes.workspace.stream(_copy_remotely, jobs, "writing"):
                journal.note_written(sources[path])
        else:
            copy_to_files(passes.chosen(), targets, self._options, journal.note_written)

    def _without_output(self) -> AbstractContextManager[Passes]:
        refuse_resuming(self._resume)
        paths = paths_in(self._text, self._options)
        return self._passes(self._text if paths is None else paths)

    @contextmanager
    def _passes(self, text: Any) -> Iterator[Passes]:
        """Afterwards, finishes the report and the page."""
        refuse_overwriting([self._page], [given_paths(self._text), self._model_files])
        with self._connect() as workspace, ExitStack() as stack:

            def spool() -> Spool[Any]:
                return stack.enter_context(closing(Spool()))

            page = self._page and stack.enter_context(writing(self._page))
            self.report = self._report_type(buckets=[0] * self._rule.buckets)
            chooser = Chooser(self._rule, self._scorer.model_names, spool, self.report)
            yield Passes(text, self._options, self._scorer, chooser, workspace, spool)
            chooser.finish()
            if page:
                page.write(self._html(chooser).encode())


def _copy_remotely(job: tuple[Input, list[KeptRecords], list[Path]]) -> Path:
    each, choices, targets = job
    copy_to_files(each.second_pass(choices), {each.text[0]: targets}, each.options)
    return each.text[0]
