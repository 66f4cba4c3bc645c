"""`--model-field`: a field of each record fills the `{}` in the name of its model."""

import glob
import os
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import xxhash

from ngram_lm.errors import InputError, MissingFileError, OptionError, option, warn
from ngram_lm.runtime.kernels import I64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import Storage
from ngram_lm.storage.loading import ModelFile
from ngram_lm.text.reading.folders import fields_in_folders
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.records import named_value
from ngram_lm.text.token_ids import TokenIds
from ngram_lm.text.tokenizing.tokenizer import tokenizer_file
from ngram_lm.text.writing.folders import stamp_of

_Prepared = TypeVar("_Prepared")


def filled(name: Any, value: str) -> Any:
    return os.fspath(name).replace("{}", value) if isinstance(name, str | os.PathLike) else name


def identity_of(storage: Storage) -> str:
    """Differs for another model, and for the same one under other text options."""
    return xxhash.xxh3_64_hexdigest(
        ascii((storage.checksum, storage.description.as_dict())).encode()
    )


class ModelsByField(Generic[_Prepared]):
    """The files are listed beforehand, so a record can only choose among them.

    A model is opened when its first record comes. `prepare` then gets it, with its text options and
    the field's value. `--tokenizer`, and the names in `companions`, may have `{}` too.
    """

    def __init__(
        self,
        pattern: str | os.PathLike[str],
        field: str,
        options: TextOptions,
        prepare: Callable[[Storage, TextOptions, str], _Prepared],
        *companions: Any,
    ) -> None:
        if options.field in (None, field):
            raise OptionError(
                f"{option('model_field')} is for records, whose text {option('field')} must name"
                " apart"
            )
        if "{}" not in os.fspath(pattern):
            raise OptionError(
                f"with {option('model_field')}, the model's name needs {{}} for the field's value"
            )
        self.pattern, self.field, self._options = pattern, field, options
        self._paths, self._prepare = _matching(os.fspath(pattern)), prepare
        self.values = list(self._paths)
        # A cluster's workers may be in another folder.
        found = {x: tokenizer_file(filled(options.tokenizer, x)) for x in self.values}
        self._tokenizers = {value: file.absolute() for value, file in found.items() if file}
        others = (Path(filled(name, x)) for name in filter(None, companions) for x in self.values)
        self.files = [
            *self._paths.values(),
            *self._tokenizers.values(),
            *filter(Path.exists, others),
        ]
        self._prepared, self._lock = dict[str, _Prepared](), threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker opens the models for itself."""
        return vars(self) | {"_prepared": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @property
    def identity(self) -> list[Any]:
        return [self.field, self.values, *map(stamp_of, self.files)]

    def split(self, passage: Passage) -> Iterator[tuple[str, _Prepared, I64, Passage]]:
        """For each value that has a model: which rows have it, and a passage of just their text."""
        content, rows_of = passage.parsed, dict[str, list[int]]()
        for row, value in enumerate(self._values_in(passage)):
            if value is not None:
                rows_of.setdefault(value, []).append(row)
        texts: Any = content.split(b"\n") if isinstance(content, bytes) else content.rows()
        for value, rows in rows_of.items():
            own = [texts[row] for row in rows]
            content = (
                b"\n".join([*own, b""]) if isinstance(content, bytes) else TokenIds.of_rows(own)
            )
            part = replace(passage, content=content, original=[], joined=())
            yield value, self._opened(value), np.array(rows), part

    def _values_in(self, passage: Passage) -> Iterator[str | None]:
        """None for a record that is left out."""
        for part in passage.parts:
            in_folders = fields_in_folders(Path(part.source))
            for line, record in zip(part.lines, part.other_fields() if part.other_fields else ()):
                try:
                    yield self._value_with_model(in_folders | record)
                except InputError as problem:
                    if not self._options.skip_bad_records:
                        raise InputError(
                            f"{part.source}, line {line}: {problem.args[0]}. To leave out such"
                            f" records, give {option(skip_bad_records=True)}"
                        ) from None
                    cause = problem.args[0].partition("; the fields found")[0]  # Those may vary.
                    warn(f"{cause}, so such records are left out")
                    yield None

    def _value_with_model(self, record: dict[str, Any]) -> str:
        if (value := named_value(self.field, record)) is None or str(value) not in self._paths:
            raise InputError(f"no model is named {self.pattern} for the {self.field} {value!r:.60}")
        return str(value)

    def _opened(self, value: str) -> _Prepared:
        with self._lock:
            if value not in self._prepared:
                tokenizer = self._tokenizers.get(value) or filled(self._options.tokenizer, value)
                options = replace(self._options, tokenizer=tokenizer)
                storage = ModelFile(self._paths[value]).open(Workspace.local())
                self._prepared[value] = self._prepare(storage, options, value)
        return self._prepared[value]


def _matching(pattern: str) -> dict[str, Path]:
    """The files, by the value that gives their name."""
    pieces = os.path.normpath(pattern).split("{}")
    first, *rest = map(re.escape, pieces)
    name = re.compile(first + "(.+)" + r"(?:\1)".join(rest))
    matches = map(name.fullmatch, sorted(glob.glob("*".join(map(glob.escape, pieces)))))
    if not (found := {each[1]: Path(each[0]).absolute() for each in matches if each}):
        raise MissingFileError(f"no model's name fits {pattern}")
    return found
