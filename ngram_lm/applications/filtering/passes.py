"""Reads the input once if a record's score decides its fate, and twice if its rank does."""

from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, zip_longest
from pathlib import Path
from pickle import PicklingError
from typing import Any, NamedTuple, Protocol

from ngram_lm.applications.filtering.choosing import Chooser
from ngram_lm.applications.filtering.copying import Chosen
from ngram_lm.applications.filtering.criteria import RecordScores, checksum_of
from ngram_lm.applications.filtering.score_log import ScoreLog
from ngram_lm.errors import InputError, option
from ngram_lm.runtime.kernels import Bools
from ngram_lm.runtime.tasks.spool import Spool
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.reading.files import Listing, is_stream, name_of
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import read_rows
from ngram_lm.text.reading.shards import map_files, remote_files


class ScoresRecords(Protocol):
    @property
    def model_names(self) -> list[str]:
        """By the numbers that the records have."""

    def stream(
        self, passages: Iterable[Passage], workspace: Workspace
    ) -> Iterator[RecordScores]: ...


class KeptRecords(NamedTuple):
    """Which records to keep, of those that one file has in a passage."""

    kept: Bools
    checksum: int


@dataclass
class Input:
    """Files are read again. A pipe or an iterable needs a spool, which keeps a copy."""

    text: Any
    options: TextOptions
    spool: Spool[Passage] | None = None

    def first_pass(self) -> Iterator[Passage]:
        for passage in read_rows(self.text, self.options):
            if self.spool is not None:
                try:
                    self.spool.append(_without_text(passage))
                except (PicklingError, AttributeError, TypeError) as error:
                    raise InputError(
                        f"{option('keep')} holds the records on disk, but one cannot be pickled"
                        f" ({error}); leave that field out, or use {option('max_perplexity')}"
                    ) from None
            yield passage

    def second_pass(self, choices: Iterable[KeptRecords]) -> Iterator[tuple[Passage, Bools]]:
        """By parts, since which small files share a passage depends on where the reading began."""
        passages = read_rows(self.text, self.options) if self.spool is None else self.spool
        name = "an input"
        for part, choice in zip_longest((x for each in passages for x in each.parts), choices):
            name = part.source if part else name
            if not (part and choice and (self.spool or checksum_of(part) == choice.checksum)):
                raise InputError(
                    f"{name} changed between the two passes of filter; run it again when nothing"
                    " is writing to the input"
                )
            yield part, choice.kept


def _without_text(passage: Passage) -> Passage:
    parts = list(map(_without_text, passage.joined))
    return replace(passage, content=b"", ids=None, other_fields=None, joined=parts)


@dataclass
class Passes:
    """One run over a text, which is a Listing or else Python's objects."""

    text: Any
    options: TextOptions
    scorer: ScoresRecords
    chooser: Chooser
    workspace: Workspace
    spool: Callable[[], Spool[Any]]

    def __post_init__(self) -> None:
        remote = remote_files(self.text, self.workspace) if isinstance(self.text, Listing) else []
        self.is_remote, self.text = bool(remote), Listing(remote) or self.text
        self._log: ScoreLog | None = None
        self._logged: list[Input] = []  # An earlier run has scored them, but not written them.
        self._unscored = self.text

    def keep_log(self, path: Path, unfinished: Container[Path]) -> None:
        """Takes up the scores that the log has. Only the `unfinished` files will be read again."""
        self._log = log = ScoreLog(path, self.text)
        self._logged = self._inputs(
            Listing(x for x in self.text[: log.finished] if x in unfinished)
        )
        self._unscored = Listing(self.text[log.finished :])

    def chosen(self) -> Chosen:
        is_ranked = self.is_remote or bool(self.chooser.rule.shares)
        for each, choices in self.ranked() if is_ranked else self._choices([]):
            yield from each.second_pass(choices)
        if not is_ranked:
            yield from self._one_pass()

    def ranked(self) -> Iterator[tuple[Input, Iterator[KeptRecords]]]:
        """Makes the first pass. Each input's choices must be taken before the next input is."""
        return self._choices(self._inputs(self._unscored))

    def _one_pass(self) -> Chosen:
        passages = deque[Passage]()  # Those that the threads are scoring.

        def noted(passage: Passage) -> Passage:
            passages.append(passage)
            return passage

        reading = map(noted, read_rows(self._unscored, self.options))
        for scores in self._logging(self.scorer.stream(reading, self.workspace.at_home())):
            self.chooser.add(scores)
            yield passages.popleft(), self.chooser.choose(scores)

    def _inputs(self, text: Any) -> list[Input]:
        if not isinstance(text, Listing):
            return [Input(text, self.options, self.spool())]
        if self.is_remote:
            return [Input(Listing([path]), self.options) for path in text]
        return [
            Input(Listing(run), self.options, self.spool() if is_pipe else None)
            for is_pipe, run in groupby(text, is_stream)
        ]

    def _logging(self, scored: Iterable[RecordScores]) -> Iterable[RecordScores]:
        return scored if self._log is None else self._log.extend(scored)

    def _choices(self, unscored: list[Input]) -> Iterator[tuple[Input, Iterator[KeptRecords]]]:
        """For the logged inputs, and then for these."""
        logged, sizes = Counter[str](), [0] * len(unscored)  # In parts of passages.

        def from_the_log() -> Iterator[RecordScores]:
            for scores in self._log or ():
                logged.update(name for name, *_ in scores.parts)
                yield scores

        def first_pass() -> Iterator[RecordScores]:
            for number, results in enumerate(self._scored(unscored)):
                for scores in results:
                    sizes[number] += len(scores.parts)
                    yield scores

        spool = self.spool()
        for scores in chain(from_the_log(), self._logging(first_pass()) if unscored else ()):
            self.chooser.add(scores)
            spool.append(scores._replace(samples=[]))
        names = [[name_of(path) for path in each.text] for each in self._logged]
        written = logged.keys() - set(chain(*names))
        choices = (
            x for scores in spool for name, x in self._by_file(scores) if name not in written
        )
        sizes = [sum(map(logged.__getitem__, own)) for own in names] + sizes
        for each, size in zip(self._logged + unscored, sizes):
            yield each, islice(choices, size)
        deque(choices, 0)  # The records of files that were written before are counted too.

    def _scored(self, inputs: list[Input]) -> Iterator[Iterable[RecordScores]]:
        if self.is_remote:
            paths = [path for each in inputs for path in each.text]
            return map_files(self.scorer.stream, paths, self.options, self.workspace)
        return (self.scorer.stream(each.first_pass(), self.workspace.at_home()) for each in inputs)

    def _by_file(self, scores: RecordScores) -> Iterator[tuple[str, KeptRecords]]:
        kept, start = self.chooser.choose(scores), 0
        for name, size, checksum in scores.parts:
            yield name, KeptRecords(kept[:, start : (start := start + size)], checksum)
