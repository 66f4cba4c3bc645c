"""Keeps the scores of finished files in a run's journal, so that `--resume` need not score them.

A line of the log has a passage's scores as JSON, or else says how many files are finished.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from ngram_lm.applications.filtering.criteria import RECORD, RecordScores
from ngram_lm.applications.filtering.samples import Sample
from ngram_lm.errors import InputError, file_errors
from ngram_lm.text.reading.files import name_of

_FINISHED = b"finished "


class ScoreLog:
    def __init__(self, path: Path, sources: list[Path]) -> None:
        """Drops what an interrupted run has left after its last finished file."""
        self._path, self._names = path, list(map(name_of, sources))
        self._numbers = {name: at for at, name in enumerate(self._names)}
        self.finished = end = 0
        with self._errors(), path.open("a+b") as file:
            file.seek(0)
            for line in iter(file.readline, b""):
                if line.startswith(_FINISHED) and line.endswith(b"\n"):
                    self.finished, end = int(line.removeprefix(_FINISHED)), file.tell()
            file.truncate(end)

    def __iter__(self) -> Iterator[RecordScores]:
        """Those that an earlier run has logged."""
        with self._errors(), self._path.open("rb") as file:
            yield from (self._parsed(line) for line in file if not line.startswith(_FINISHED))

    def _parsed(self, line: bytes) -> RecordScores:
        try:
            records, parts, oov, words, samples = json.loads(line)
            named = [(self._names[number], size, checksum) for number, size, checksum in parts]
            values = np.frombuffer(b64decode(records), RECORD)
            return RecordScores(values, named, oov, words, [Sample(*each) for each in samples])
        except (ValueError, TypeError, IndexError):
            raise InputError(f"{self._path} is damaged, so the next run will start again") from None

    def extend(self, scored: Iterable[RecordScores]) -> Iterator[RecordScores]:
        """Passes on the scores of all the other files, and logs them on the way."""
        last = -1
        for scores in scored:
            parts = [(self._numbers[name], *rest) for name, *rest in scores.parts]
            entry = json.dumps([b64encode(scores.records.tobytes()).decode(), parts, *scores[2:]])
            begins_a_file, last = parts[0][0] > last, parts[-1][0]
            self._append(
                b"%s%d\n" % (_FINISHED, parts[0][0]) * begins_a_file + f"{entry}\n".encode()
            )
            yield scores
        self._append(b"%s%d\n" % (_FINISHED, len(self._names)))

    def _append(self, lines: bytes) -> None:
        with self._errors(), self._path.open("ab") as file:
            file.write(lines)

    def _errors(self) -> AbstractContextManager[None]:
        return file_errors(f"write {self._path}")
