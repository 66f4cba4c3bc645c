"""Scores a text's records, in one pass or two, and hands on those that are kept."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import compress, groupby, islice, pairwise, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ngram_lm.applications.filtering.copying import (
    Chosen,
    copy_to_file,
    copy_to_files,
    mirror_paths,
)
from ngram_lm.applications.filtering.criteria import Criteria, FilterReport, RecordScores
from ngram_lm.applications.filtering.passes import Choice, Input
from ngram_lm.applications.filtering.ranking import between_shares
from ngram_lm.applications.filtering.spool import Spool
from ngram_lm.errors import OptionError, real_number
from ngram_lm.runtime.kernels import Bools
from ngram_lm.runtime.tasks.cluster import connect
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.scorer import document_scorers, warn_if_mostly_unknown
from ngram_lm.storage.base import Storage
from ngram_lm.storage.loading import ModelFile
from ngram_lm.text.reading.files import Listing, is_stream
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, given_paths, paths_in, read_rows
from ngram_lm.text.reading.shards import map_files, remote_files
from ngram_lm.text.writing.output import refuse_overwriting

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Ranked(NamedTuple):
    """An input after its first pass."""

    input: Input
    choices: Iterable[Choice]


class Selection:
    """Iterate over it for what is kept, or `write` that out; then `report` has the counts.

    Give `max_perplexity`, `min_perplexity` or both. Or give `keep`: 0.3 for the best share of all
    records, or (0.3, 0.6) for those ranked between two shares. With `against`, a general model,
    records are ranked by the ratio of the two perplexities.
    """

    def __init__(
        self,
        storage: Storage,
        text: Text,
        *,
        max_perplexity: float | None = None,
        min_perplexity: float | None = None,
        keep: float | Sequence[float] | str | None = None,
        against: Storage | str | os.PathLike[str] | None = None,
        max_oov: float = 0.5,
        spell_oov: bool | None = None,
        threads: int | None = None,
        scheduler: Any = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> None:
        self._options = options = TextOptions(**text_options)
        if options.unwrap:
            raise OptionError("filter keeps lines as they are, so it cannot take --unwrap")
        bounds = _bounds(min_perplexity, max_perplexity, has_keep=keep is not None)
        max_oov = real_number(max_oov, "--max-oov", 0, 1)
        self._shares = None if keep is None else _shares(keep)
        self._text, self.report = text, FilterReport()
        self._connect = partial(connect, scheduler, threads, progress)
        storages, shares, workspace = [storage], [0.0], Workspace.local(threads)
        if against is not None:
            from ngram_lm.training.editing.mixing import mixture_of

            if isinstance(against, str | os.PathLike):
                against = ModelFile(Path(against)).open(workspace)
            elif not isinstance(against, Storage):
                raise OptionError(f"--against takes a model or its path, not {against!r:.40}")
            both = mixture_of([storage, against], options)
            storages = [each.described(tokenizer=both.description.tokenizer) for each in both.parts]
            shares, options = both.log10_unk_shares.tolist(), replace(options, tokenizer=None)
        if any(each.has_cache for each in storages):
            raise OptionError(
                "a model with a cache rewards repetition, so filter would keep spam; train one"
                " without --cache"
            )
        scorers = document_scorers(storages, options, True, True, spell_oov)
        shares = [0.0] * len(scorers) if scorers[0].settings.spell_oov else shares
        self._criteria = Criteria(scorers, shares, max_oov, *bounds)

    def __iter__(self) -> Iterator[Any]:
        """Python's sentences and mappings come as they were given, and a table's rows as `dict`.

        Lines and records of text files come as `str`, without their line ends.
        """
        with self._connect() as workspace, ExitStack() as spools:
            paths = paths_in(self._text, self._options)
            for passage, kept in self._chosen(paths, workspace, spools):
                for row in compress(passage.rows, kept.tolist()):
                    yield row.decode().rstrip("\r\n") if isinstance(row, bytes) else row

    def write(self, output: str | os.PathLike[str]) -> FilterReport:
        """To one file; or to a folder, with one file for each input."""
        if (given := given_paths(self._text)) is None:
            raise OptionError("write() is for files; iterate over a selection of Python objects")
        targets = mirror_paths(given, output, options := self._options)
        paths = paths_in(given, options) or [] if targets is None else Listing(targets)
        refuse_overwriting([output] if targets is None else targets.values(), [paths])
        with self._connect() as workspace, ExitStack() as spools:
            if targets is None:
                copy_to_file(self._chosen(paths, workspace, spools), paths, Path(output), options)
            elif remote_files(paths, workspace):
                inputs = self._ranked(paths, workspace, spools)
                jobs = zip((_Ranked(each, list(own)) for each, own in inputs), targets.values())
                workspace.run(_copy_remotely, jobs, "writing")
            else:
                copy_to_files(self._chosen(paths, workspace, spools), targets, options)
        return self.report

    def _chosen(self, paths: list[Path] | None, workspace: Workspace, spools: ExitStack) -> Chosen:
        """The passages, and which of their rows to keep."""
        if self._shares is not None or remote_files(paths or [], workspace):
            for each, choices in self._ranked(paths, workspace, spools):
                yield from each.second_pass(choices)
            return

        def score(passage: Passage) -> tuple[Passage, RecordScores]:
            return passage, self._criteria(passage)

        self._begin()
        passages = read_rows(self._text if paths is None else paths, self._options)
        for passage, scores in workspace.at_home().stream(score, passages, "filtering"):
            yield passage, self._count(scores, ~np.isnan(scores.log10_perplexities)).kept
        warn_if_mostly_unknown(self._oov, self._words)

    def _ranked(
        self, paths: list[Path] | None, workspace: Workspace, spools: ExitStack
    ) -> Iterator[_Ranked]:
        """Makes the first pass. Each input's choices must be taken before the next input is."""

        def spool() -> Spool[Any]:
            return spools.enter_context(closing(Spool()))

        options, criteria = self._options, self._criteria
        results: Iterable[Iterable[RecordScores]]
        if remote := remote_files(paths or [], workspace):
            inputs = [Input(path, options) for path in remote]
            results = map_files(criteria.stream, remote, options, workspace)
        else:
            runs = ((Listing(run), is_pipe) for is_pipe, run in groupby(paths or [], is_stream))
            texts = [(self._text, True)] if paths is None else runs
            inputs = [Input(text, options, spool() if copy else None) for text, copy in texts]
            results = (criteria.stream(each.first_pass(), workspace.at_home()) for each in inputs)
        all_scores, ends = spool(), [0]
        for result in results:
            for scores in result:
                all_scores.append(scores)
            ends.append(len(all_scores))
        self._begin()
        choices = starmap(self._count, between_shares(all_scores, *self._shares or (0, 1)))
        for each, (start, end) in zip(inputs, pairwise(ends)):
            yield _Ranked(each, islice(choices, end - start))
        warn_if_mostly_unknown(self._oov, self._words)

    def _begin(self) -> None:
        self.report, self._oov, self._words = FilterReport(), 0, 0

    def _count(self, scores: RecordScores, kept: Bools) -> Choice:
        self.report.add(scores, kept)
        self._oov, self._words = self._oov + scores.oov, self._words + scores.words
        return Choice(kept, scores.checksum)


def _copy_remotely(job: tuple[_Ranked, Path]) -> None:
    (each, choices), target = job
    copy_to_files(each.second_pass(choices), {each.text: target}, each.options)


def _bounds(least: float | None, most: float | None, has_keep: bool) -> tuple[float, float]:
    if has_keep and most is not None:
        raise OptionError("give either --max-perplexity or --keep, not both")
    if not has_keep and least is None and most is None:
        raise OptionError("say what to keep, with --max-perplexity, --min-perplexity or --keep")
    low = 0 if least is None else real_number(least, "--min-perplexity", 0)
    high = math.inf if most is None else real_number(most, "--max-perplexity")
    if high <= 0 or high < low:
        raise OptionError(f"--max-perplexity must be above {low:g}, not {high:g}")
    return low, high


def _shares(keep: Any) -> tuple[float, float]:
    """From 0.3, (0.3, 0.6) or "0.3:0.6"."""
    usage = f"--keep takes a share such as 0.3, or a range such as 0.3:0.6; not {keep!r:.40}"
    try:
        given = [*map(float, keep.split(":"))] if isinstance(keep, str) else np.ravel(keep).tolist()
        low, high = [0, *given] if len(given) == 1 else given
    except ValueError:
        raise OptionError(usage) from None
    low, high = real_number(low, "--keep", 0, 1), real_number(high, "--keep", 0, 1)
    if low > high:
        raise OptionError(usage)
    return low, high
