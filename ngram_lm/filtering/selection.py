"""Takes a text past the judge, in one pass or two, and hands on what is kept."""

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from ngram_lm.editing.mixing import tokenizing_alike
from ngram_lm.errors import InputError, OptionError, file_errors, warn
from ngram_lm.filtering.judging import FilterReport, Judge, Verdicts, best_share
from ngram_lm.kernels import Bools
from ngram_lm.reading.files import is_stream
from ngram_lm.reading.options import TextKeywords, TextOptions
from ngram_lm.reading.passage import Passage
from ngram_lm.reading.reader import Text, paths_in, read
from ngram_lm.reading.shards import map_files, remote_files
from ngram_lm.scorer import has_trained_unk, scorer_for, warn_if_mostly_unknown
from ngram_lm.storage.base import Storage
from ngram_lm.storage.loading import ModelFile
from ngram_lm.tasks.cluster import connect
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.writing.output import mirror_paths, refuse_overwriting, writing

if TYPE_CHECKING:
    from typing_extensions import Unpack

Judged = Iterable[tuple[Passage, Bools]]


class Selection:
    """Iterate over it for what is kept, or `write` that out; then `report` has the counts.

    Give `max_perplexity`, or `keep` for the best share of all records. With `against`, a general
    model, records are ranked by the ratio of the two perplexities.
    """

    def __init__(
        self,
        storage: Storage,
        text: Text,
        *,
        max_perplexity: float | None = None,
        keep: float | None = None,
        against: Storage | str | os.PathLike[str] | None = None,
        max_oov: float = 0.5,
        spell_oov: bool | None = None,
        threads: int | None = None,
        scheduler: Any = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> None:
        self._options = options = TextOptions(**text_options)
        _check(max_perplexity, keep, max_oov, options)
        self._text, self._keep, self.report = text, keep, FilterReport()
        self._connect = partial(connect, scheduler, threads, progress)
        storages, shares, workspace = [storage], [0.0], Workspace.local(threads)
        if against is not None:
            if not isinstance(against, Storage):
                against = ModelFile(Path(against)).open(workspace)
            storages, joint = tokenizing_alike([storage, against], options, workspace)
            shares, options = joint.log10_unk_shares, replace(options, tokenizer=None)
        if spell_oov is None and (spell_oov := any(map(has_trained_unk, storages))):
            warn(
                "this model was trained with <unk>, which would make junk look likely, so unknown"
                " words also pay for their spelling, as with --spell-oov"
            )
        scorers = [scorer_for(each, options, spell_oov=bool(spell_oov)) for each in storages]
        shares = [0.0] * len(scorers) if spell_oov else shares
        self._judge = Judge(scorers, shares, max_oov, max_perplexity or np.inf)

    def __iter__(self) -> Iterator[Any]:
        """Sentences as they were given; lines and records as `str`, without their line ends."""
        with self._connect() as workspace, ExitStack() as spools:
            for passage, kept in chain.from_iterable(self._judged(workspace, spools)):
                for row in compress(passage.rows, kept.tolist()):
                    yield row.decode().rstrip("\r\n") if isinstance(row, bytes) else row

    def write(self, output: str | os.PathLike[str]) -> FilterReport:
        """To one file; or to a folder, with one file for each input."""
        if paths_in(self._text) is None:
            raise OptionError("write() is for files; iterate over a selection of sentences")
        targets = mirror_paths(self._text, output)
        refuse_overwriting(targets or [output], [self._text])
        with self._connect() as workspace, ExitStack() as stack:
            if targets is None:
                file = stack.enter_context(writing(Path(output)))
                _copy(chain.from_iterable(self._judged(workspace, stack)), file)
                return self.report
            jobs = zip(self._judged(workspace, stack), targets)
            is_remote = remote_files(self._text, workspace)
            (workspace if is_remote else Workspace()).run(_write_file, jobs, "writing")
        return self.report

    def _judged(self, workspace: Workspace, spools: ExitStack) -> Iterable[Judged]:
        """For each input, its passages and which of their rows to keep."""
        self.report, self._oov, self._words = FilterReport(), 0, 0
        paths, remote = paths_in(self._text), remote_files(self._text, workspace)
        inputs: list[Any] = remote or ([self._text] if paths is None else paths)
        if self._keep is None and not remote:
            yield from (self._in_one_pass(each, workspace.at_home()) for each in inputs)
        else:
            yield from self._in_two_passes(inputs, bool(remote), workspace, spools)
        warn_if_mostly_unknown(self._oov, self._words)

    def _in_one_pass(self, text: Text, workspace: Workspace) -> Judged:
        def judge(passage: Passage) -> tuple[Passage, Verdicts]:
            return passage, self._judge(passage)

        for passage, verdicts in workspace.stream(judge, read(text, self._options), "filtering"):
            kept = ~np.isnan(verdicts.log10_perplexities)
            self._record(verdicts, kept)
            yield passage, kept

    def _in_two_passes(
        self, inputs: list[Any], is_remote: bool, workspace: Workspace, spools: ExitStack
    ) -> Iterator[Judged]:
        sources = [_Rereadable(each, self._options, spools) for each in inputs]
        if is_remote:
            verdicts = list(map_files(self._judge.stream, inputs, self._options, workspace))
        else:
            stream = workspace.at_home().stream
            verdicts = [list(stream(self._judge, each.first_pass(), "scoring")) for each in sources]
        values = [each.log10_perplexities for each in chain.from_iterable(verdicts)]
        kept = best_share(np.concatenate([np.empty(0, np.float32), *values]), self._keep)
        masks = iter(np.split(kept, np.cumsum([len(each) for each in values], dtype=np.int64)))
        for source, own in zip(sources, verdicts):
            source.masks = [next(masks) for _ in own]
            for each, mask in zip(own, source.masks):
                self._record(each, mask)
            yield source

    def _record(self, verdicts: Verdicts, kept: Bools) -> None:
        self.report.add(verdicts, kept)
        self._oov, self._words = self._oov + verdicts.oov, self._words + verdicts.words


def _check(
    max_perplexity: float | None, keep: float | None, max_oov: float, options: TextOptions
) -> None:
    if (max_perplexity is None) == (keep is None):
        raise OptionError("give either --max-perplexity or --keep")
    if max_perplexity is not None and not max_perplexity > 0:
        raise OptionError(f"--max-perplexity must be above 0, not {max_perplexity}")
    for name, share in (("--keep", keep), ("--max-oov", max_oov)):
        if share is not None and not 0 <= share <= 1:
            raise OptionError(f"{name} is a share from 0 to 1, not {share}")
    if options.unwrap:
        raise OptionError("filter keeps lines as they are, so it cannot --unwrap them")


class _Rereadable:
    """An input on its second pass. A pipe or a generator is copied to the disk on the first."""

    def __init__(self, text: Any, options: TextOptions, spools: ExitStack) -> None:
        self.text, self.options, self.masks = text, options, list[Bools]()
        is_file = isinstance(text, Path) and not is_stream(text)
        self.spool = None if is_file else spools.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    def first_pass(self) -> Iterator[Passage]:
        for passage in read(self.text, self.options):
            if self.spool is not None:
                with file_errors(f"use the temporary folder {tempfile.gettempdir()}"):
                    pickle.dump(Passage(b"", passage.original, header=passage.header), self.spool)
            yield passage

    def __iter__(self) -> Iterator[tuple[Passage, Bools]]:
        if (spool := self.spool) is None:
            return zip(read(self.text, self.options), self.masks)
        spool.seek(0)
        return ((pickle.load(spool), mask) for mask in self.masks)


def _write_file(job: tuple[Judged, Path]) -> None:
    judged, target = job
    with writing(target) as file:
        _copy(judged, file)


def _copy(judged: Judged, file: IO[bytes]) -> None:
    """Tables that go to one file share one header."""
    header = None
    for passage, kept in judged:
        if header is None:
            file.write(header := passage.header)
        elif passage.header.rstrip() != header.rstrip():
            raise InputError(
                f"{passage.source} has other columns than the input before; use -o DIR"
            )
        file.write(b"".join(compress(passage.rows, kept.tolist())))
