"""Keeps the records that share no long run of tokens with an index."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from ngram_lm.applications.filtering.copying import (
    Chosen,
    Destination,
    copy_to_file,
    copy_to_files,
    kept_rows,
)
from ngram_lm.applications.filtering.criteria import checksum_of
from ngram_lm.applications.filtering.passes import Input, KeptRecords
from ngram_lm.applications.indexing.index_file import IndexFile
from ngram_lm.applications.indexing.overlap import Overlap
from ngram_lm.errors import OptionError, option, whole_number
from ngram_lm.runtime.arrays.suffixes import MAX_SUFFIXES
from ngram_lm.runtime.kernels import I64, Bools
from ngram_lm.runtime.tasks.cluster import connect
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.reading.files import Listing
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, given_paths, paths_in, read_rows
from ngram_lm.text.reading.shards import map_files, remote_files
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.writing.folders import by_flag, refuse_resuming
from ngram_lm.text.writing.output import page_named, refuse_overwriting, writing


@dataclass
class MatchReport:
    kept_records: int = 0
    dropped_records: int = 0
    kept_tokens: int = 0
    dropped_tokens: int = 0

    def add(self, kept: Bools, tokens: I64) -> None:
        self.kept_records += int(kept.sum())
        self.dropped_records += int((~kept).sum())
        self.kept_tokens += int(tokens[kept].sum())
        self.dropped_tokens += int(tokens[~kept].sum())

    def __str__(self) -> str:
        return (
            f"kept {self.kept_records:,} record(s) ({self.kept_tokens:,} tokens); dropped"
            f" {self.dropped_records:,} ({self.dropped_tokens:,} tokens) that had a longer match"
        )


class _MatchLimit(NamedTuple):
    file: IndexFile
    tokenizer: Tokenizer
    max_match: int

    def judge(self, passage: Passage) -> tuple[Passage, Overlap, Bools]:
        found = Overlap.of(self.file, self.tokenizer, passage)
        return passage, found, found.by_row(1)[1] <= self.max_match

    def choices(
        self, passages: Iterable[Passage], _: Workspace
    ) -> Iterator[tuple[KeptRecords, I64]]:
        """For a worker, which sends back no text."""
        for passage, found, kept in map(self.judge, passages):
            yield KeptRecords(kept, checksum_of(passage)), found.tokens


class MatchSelection:
    """Iterate over it for what is kept, or `write` that out; then `report` has the counts.

    The keyword `report` names an HTML page, which shows why the other records were dropped.
    """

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
        self._options = options = TextOptions(**text_options)
        if options.unwrap:
            raise OptionError(
                f"filter keeps lines as they are, so it cannot take {option(unwrap=True)}"
            )
        if report is not None and (resume or scheduler is not None):
            raise OptionError(
                f"{option('report')} shows the matches of one whole run on this machine, so it"
                f" cannot take {option(resume=True)} or {option('scheduler')}"
            )
        max_match = whole_number(max_match, option("max_match"), 0, MAX_SUFFIXES)
        self._limit = _MatchLimit(index, index.tokenizer_for(options), max_match)
        self._text, self._resume, self.report = text, resume, MatchReport()
        self._page = None if report is None else page_named(report)
        self._running = scheduler, threads, progress

    def __iter__(self) -> Iterator[Any]:
        """Python's objects come as they were given, and lines as `str`, without their ends."""
        refuse_resuming(self._resume)
        paths = paths_in(self._text, self._options)
        with self._chosen(self._text if paths is None else paths) as chosen:
            yield from (row for _, row in kept_rows(chosen))

    def write(self, output: str | os.PathLike[str]) -> MatchReport:
        """To one file; or to a folder, with one file for each input."""
        index, _, max_match = self._limit
        refuse_overwriting([output, self._page], [])
        destination = Destination(self._text, output, self._options, 0, self._resume, [index.path])
        if (folder := destination.folder) is None:
            with self._chosen(destination.sources) as chosen:
                copy_to_file(chosen, destination)
            return self.report
        settings = by_flag(max_match=max_match) | {"an index": index.checksum}
        with folder.journal(settings, self._resume, filter(None, [self._page])) as journal:
            targets = dict(journal.unfinished)
            with self._chosen(Listing(targets)) as chosen:
                copy_to_files(chosen, targets, self._options, journal.note_written)
        return self.report

    @contextmanager
    def _chosen(self, text: Any) -> Iterator[Chosen]:
        """Afterwards, finishes the page."""
        index, tokenizer, max_match = self._limit
        refuse_overwriting([self._page], [given_paths(self._text), index.path])
        self.report = MatchReport()
        with connect(*self._running) as workspace, ExitStack() as stack:
            page = None
            if self._page:
                from ngram_lm.applications.indexing.page import OverlapPage

                file = stack.enter_context(writing(self._page))
                page = OverlapPage(index.name, tokenizer, max_match + 1)

            def at_home() -> Chosen:
                passages = read_rows(text, self._options)
                judged = workspace.at_home().stream(self._limit.judge, passages, "filtering")
                for passage, found, kept in judged:
                    self.report.add(kept, found.tokens)
                    if page:
                        page.add(passage, found)
                    yield passage, kept

            remote = remote_files(text, workspace) if isinstance(text, Listing) else []
            yield self._remotely(text, remote, workspace) if remote else at_home()
            if page:
                file.write(page.to_html().encode())

    def _remotely(self, paths: Listing, remote: list[Any], cluster: Workspace) -> Chosen:
        """The workers choose, and this process reads each file again to copy it."""
        judged = map_files(self._limit.choices, remote, self._options, cluster)
        for path, results in zip(paths, judged):
            for choice, tokens in results:
                self.report.add(choice.kept, tokens)
            yield from Input(Listing([path]), self._options).second_pass(x for x, _ in results)
