"""Files of logits, and of their transcripts."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ngram_lm.errors import InputError, file_errors, warn
from ngram_lm.text.reading.files import list_files
from ngram_lm.text.reading.inputs import lines_of

Loaders: TypeAlias = dict[str, Callable[[], Any]]  # By id. An array is read when it is needed.


@contextmanager
def opened_logits(paths: Iterable[Path]) -> Iterator[Loaders]:
    """Each `.npy` file under its name, and each array of an `.npz` file under its key."""
    loaders: Loaders = {}
    with ExitStack() as stack:
        for path in (file for given in paths for file in list_files(given)):
            if zipfile.is_zipfile(path):
                archive = stack.enter_context(_checked(path, np.load, path))
                found = {key: partial(_checked, path, archive.get, key) for key in archive}
            else:
                found = {path.stem: partial(_checked, path, np.load, path, "r")}
            if twice := found.keys() & loaders.keys():
                raise InputError(f"{path}: a second utterance has the id {min(twice)!r}")
            loaders |= found
        if not loaders:
            raise InputError("there are no arrays of logits to decode")
        yield loaders


def _checked(path: Path, load: Callable[..., Any], *arguments: Any) -> Any:
    try:
        with file_errors(f"read {path}"):
            return load(*arguments)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"{path} is not a whole .npy or .npz file of numbers; save logits with numpy.save"
        ) from None


def references_for(ids: Iterable[str], path: Path, encoding: str) -> list[str]:
    """From a Kaldi `text` file, whose lines start with an id."""
    texts: dict[str, str] = {}
    for line in lines_of(path, encoding):
        if words := line.split():
            if words[0] in texts:
                raise InputError(f"{path} has two lines for {words[0]!r}")
            texts[words[0]] = " ".join(words[1:])
    try:
        found = [texts.pop(id_) for id_ in ids]
    except KeyError as error:
        raise InputError(f"{path} has no line that starts with the id {error.args[0]!r}") from None
    if texts:
        warn(f"{len(texts):,} lines of {path} have no logits, and are left out of the error rates")
    return found
