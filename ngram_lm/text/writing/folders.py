"""An output folder with files for each input file, and the journal that lets a run resume."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import xxhash

from ngram_lm.errors import InputError, NgramError, OptionError, file_errors, notice, option
from ngram_lm.text.reading.files import STANDARD_STREAM, Listing, is_stream
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import files_in
from ngram_lm.text.writing.output import refuse_inside, refuse_overwriting, remove_drafts
from ngram_lm.version import __version__

_JOURNAL = ".unfinished-"


def is_folder_meant(given: list[Path], output: str | os.PathLike[str], resume: bool) -> bool:
    refuse_inside([path := Path(output)], given)
    is_meant = path != STANDARD_STREAM and (path.is_dir() or str(output).endswith(("/", os.sep)))
    refuse_resuming(resume and not is_meant)
    return is_meant


def refuse_resuming(resume: bool) -> None:
    """For any output but a folder."""
    if resume:
        raise OptionError(
            f"{option(resume=True)} keeps the files that are finished, so it needs `-o DIR/`"
        )


def stamp_of(path: Path) -> list[int]:
    """Changes when the file does. No pipe gives the same twice."""
    if is_stream(path):
        return [time.time_ns()]
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


class OutputFolder:
    """`renamed` takes an input file and its name below the given folder. It names the outputs."""

    def __init__(
        self,
        given: list[Path],
        path: Path,
        options: TextOptions,
        renamed: Callable[[Path, Path], list[Path]],
        protected: Iterable[Any] = (),
    ) -> None:
        if STANDARD_STREAM in given:
            raise OptionError(
                "standard input has no name to give to a file in `-o DIR`; name a file"
            )
        found = [
            (file, Path(file.name) if file == each else file.relative_to(each))
            for each in given
            for file in files_in(each, options)
        ]
        self.path, self.options, self.names = path.absolute(), options, dict(found)
        self.sources = Listing(self.names)
        self.targets = {x: [self.path / y for y in renamed(x, name)] for x, name in found}
        targets = [target for own in self.targets.values() for target in own]
        if len(self.names) < len(found) or len(set(targets)) < len(targets):
            raise InputError(f"two inputs have the same name, so they cannot both go to {path}")
        parents = {target.parent for target in targets}
        refuse_inside(list(parents), given)
        refuse_overwriting(targets, [self.sources, *protected])
        with file_errors(f"write to {path}"):
            for parent in {path, *parents}:
                parent.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def journal(
        self, settings: Mapping[str, Any], resume: bool, others: Iterable[Path] = ()
    ) -> Iterator["Journal"]:
        """Every run keeps one, since nobody plans a kill. It goes when there is no use for it.

        `settings` has what the outputs depend on, each by its keyword or a description. `others`
        are outputs besides the folder's.
        """
        if resume and (pipes := list(filter(is_stream, self.sources))):
            raise OptionError(
                f"{pipes[0]} is a pipe, which {option(resume=True)} could not read again"
            )
        named = asdict(self.options)
        run = {
            "inputs": {f"the input {name}": stamp_of(x) for x, name in self.names.items()},
            "settings": {"ngram-lm's version": __version__, **named, **settings},
        }
        run["settings"]["the order of the inputs"] = _digest(run["inputs"])
        with file_errors(f"write to {self.path}"):
            journal = Journal(self, json.loads(json.dumps(run, default=str)), resume, others)
        try:
            yield journal
        except NgramError as error:
            if isinstance(error, InputError) or journal.is_blank:  # A mended input cannot resume.
                shutil.rmtree(journal.path, ignore_errors=True)
            raise
        shutil.rmtree(journal.path, ignore_errors=True)


class Journal:
    """A hidden folder. `run.json` describes the run, and `written` lists the finished inputs.

    Runs on other inputs may share the output folder, and each has a journal of its own.
    """

    def __init__(
        self, folder: OutputFolder, run: dict[str, Any], resume: bool, others: Iterable[Path]
    ) -> None:
        self._targets = folder.targets
        self._numbers = {source: number for number, source in enumerate(folder.sources)}
        self.path = folder.path / (_JOURNAL + _digest(run["inputs"]))
        for path in list(folder.path.glob(f"{_JOURNAL}*")):
            earlier = next(_entries(path / "run.json"), None)
            if path == self.path or (earlier and earlier["inputs"].keys() & run["inputs"].keys()):
                if resume and earlier:
                    _require_same(earlier, run)
                else:
                    shutil.rmtree(path)
                remove_drafts([*others, *(x for own in self._targets.values() for x in own)])
        if not self.path.exists():
            if resume:
                notice(f"{folder.path} has no interrupted run, so this one starts at the beginning")
            self.path.mkdir()
            (self.path / "run.json").write_text(json.dumps(run))
        written = dict(_entries(self.path / "written"))
        # The inputs whose outputs are still to be written, or have been lost since.
        self.unfinished = {
            source: targets
            for number, (source, targets) in enumerate(self._targets.items())
            if written.get(number) != _sizes(targets)
        }

    @property
    def is_blank(self) -> bool:
        return not any(x.stat().st_size for x in self.path.glob("*") if x.name != "run.json")

    def note_written(self, source: Path) -> None:
        """The entry starts its line, in case a kill has cut off the one before."""
        entry = self._numbers[source], _sizes(self._targets[source])
        with file_errors(f"write to {self.path}"), (self.path / "written").open("a") as file:
            file.write(f"\n{json.dumps(entry)}")


def _digest(names: Iterable[str]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(list(names)).encode())


def _sizes(targets: list[Path]) -> list[int | None]:
    return [target.stat().st_size if target.exists() else None for target in targets]


def _entries(path: Path) -> Iterator[Any]:
    """The lines that are whole."""
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):
                yield json.loads(line)


def _require_same(earlier: dict[str, Any], run: dict[str, Any]) -> None:
    before, now = (each["inputs"] | each["settings"] for each in (earlier, run))
    for name in [*earlier["inputs"], *now]:
        if before.get(name) != now.get(name):
            what = option(name) if name.isidentifier() else name
            raise OptionError(
                f"cannot resume, because {what} is not as it was in the interrupted run; leave out"
                f" {option(resume=True)} to start again"
            )
