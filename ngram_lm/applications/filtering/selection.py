"""Scores a text's records, and hands on those that are kept."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ngram_lm.applications.by_field import ModelsByField
from ngram_lm.applications.filtering.choosing import Chooser, FilterReport
from ngram_lm.applications.filtering.copying import (
    Destination,
    copy_to_file,
    copy_to_files,
    kept_rows,
)
from ngram_lm.applications.filtering.criteria import Criteria, RecordScorer
from ngram_lm.applications.filtering.passes import Input, KeptRecords, Passes
from ngram_lm.applications.filtering.rule import Rule
from ngram_lm.errors import OptionError, option, real_number
from ngram_lm.runtime.tasks.cluster import connect
from ngram_lm.runtime.tasks.spool import Spool
from ngram_lm.storage.base import Storage
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.reader import Text, given_paths, paths_in
from ngram_lm.text.writing.folders import Journal, by_flag, refuse_resuming
from ngram_lm.text.writing.output import page_named, refuse_overwriting, writing

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Shares = float | Sequence[float] | str | None


class Selection:
    """Iterate over it for what is kept, or `write` that out; then `report` has the counts.

    Give `max_perplexity`, `min_perplexity` or both. Or give `keep`: 0.3 for the best share of all
    records, or (0.3, 0.6) for those ranked between two shares. Or give `buckets`, the shares at
    which to cut the ranking. With `against`, a general model, records are ranked by the ratio of
    the two perplexities. The keyword `report` names an HTML page to write.
    """

    def __init__(
        self,
        model: Storage | Path,
        text: Text,
        *,
        max_perplexity: float | None = None,
        min_perplexity: float | None = None,
        keep: _Shares = None,
        buckets: _Shares = None,
        against: Storage | str | os.PathLike[str] | None = None,
        max_oov: float = 0.5,
        spell_oov: bool | None = None,
        model_field: str | None = None,
        resume: bool = False,
        report: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        scheduler: Any = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> None:
        self._options = options = TextOptions(**text_options)
        if options.unwrap:
            raise OptionError(
                f"filter keeps lines as they are, so it cannot take {option(unwrap=True)}"
            )
        self.has_rule = any(x is not None for x in (max_perplexity, min_perplexity, keep, buckets))
        if not (self.has_rule or report):
            raise OptionError(
                f"say what to keep, with {option('max_perplexity')}, {option('min_perplexity')},"
                f" {option('keep')} or {option('buckets')}; or choose a threshold first, with"
                f" {option(report='FILE')}"
            )
        self._rule = rule = Rule.of(min_perplexity, max_perplexity, keep, buckets)
        if model_field is not None and isinstance(against, Path):  # A worker may have to open it.
            against = against.absolute()
        self._criteria = Criteria(
            rule, against, real_number(max_oov, option("max_oov"), 0, 1), spell_oov
        )
        self._text, self._resume, self.report = text, resume, FilterReport()
        self._page = None if report is None else page_named(report)
        self._connect = partial(connect, scheduler, threads, progress)
        self._model_files: list[Path] = []
        if isinstance(model, Path) and model_field is not None:
            models = ModelsByField(model, model_field, options, self._criteria.judge, against)
            self._scorer, self._model_files = RecordScorer(models, bool(report)), models.files
        elif isinstance(model, Storage) and model_field is None:
            self._scorer = RecordScorer(self._criteria.judge(model, options), bool(report))
        else:
            raise OptionError(
                f"{option('model_field')} chooses among models, so it is for the command line"
            )
        self._settings = by_flag(
            min_perplexity=rule.min_perplexity,
            max_perplexity=rule.max_perplexity,
            keep=keep is not None and rule.shares,
            buckets=buckets is not None and rule.shares,
            max_oov=self._criteria.max_oov,
            spell_oov=spell_oov,
            model_field=model_field,
            report=bool(report),
        )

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
        settings = self._settings | {"a model": self._scorer.models.identity}
        with (
            folder.journal(settings, self._resume, filter(None, [self._page])) as journal,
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
            chooser = Chooser(self._rule, self._scorer.model_names, spool)
            self.report = chooser.report
            yield Passes(text, self._options, self._scorer, chooser, workspace, spool)
            chooser.finish()
            if page:
                from ngram_lm.applications.filtering.page import filter_page

                quantity = "perplexity" + " ratio" * (self._criteria.against is not None)
                page.write(filter_page(chooser, quantity, self.has_rule).encode())


def _copy_remotely(job: tuple[Input, list[KeptRecords], list[Path]]) -> Path:
    each, choices, targets = job
    copy_to_files(each.second_pass(choices), {each.text[0]: targets}, each.options)
    return each.text[0]
