"""Saves a model in the format that its name asks for."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from ngram_lm.errors import OptionError
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage import nglm
from ngram_lm.storage.base import Storage
from ngram_lm.storage.ensemble.parts import Contents, not_a_backoff_model
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import last_reopened
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.reading import files
from ngram_lm.text.tokenizing.checks import warn_of_arpa
from ngram_lm.text.writing.output import descriptor_of, replacing, writing

Writer = Callable[[Contents | Storage], list[int]]  # Returns the number of n-grams of each order.

_MAPPED_FILES_ARE_LOCKED = os.name == "nt"


class Holder(Protocol):
    storage: Storage

    def release_file(self) -> None: ...


holders: "WeakSet[Holder]" = WeakSet()


def is_arpa_name(path: Path) -> bool:
    """Refuses a name that says no format, so that a slip cannot overwrite a corpus."""
    if descriptor_of(path) == 1 or files.format_suffix(path) == ".arpa":
        return True
    if path.suffix.lower() == ".nglm":
        return False
    if str(path).isdigit():
        raise OptionError(
            f"-o names the output file; for the order, use --order {path} or -n {path}"
        )
    raise OptionError(
        f"a model's name ends in .nglm, .arpa or .arpa.gz (or .bz2, .xz, .zst): {path}"
    )


@contextmanager
def saving(
    target: str | os.PathLike[str], workspace: Workspace, compact: bool | None = False
) -> Iterator[Writer]:
    """Claims the output before the work starts. The model takes its place when the block ends."""
    with _writer(target, workspace, compact) as write:
        yield write
        if _MAPPED_FILES_ARE_LOCKED:  # Our own mappings would keep the file from being replaced.
            last_reopened.clear()
            for holder in list(holders):
                source = holder.storage.origin.path
                if source and source.resolve() == Path(target).resolve():
                    holder.release_file()


@contextmanager
def _writer(
    target: str | os.PathLike[str], workspace: Workspace, compact: bool | None
) -> Iterator[Writer]:
    path = Path(target)

    def write_nglm(model: Contents | Storage) -> list[int]:
        with model.unchanged() if isinstance(model, Storage) else nullcontext():
            ngrams, packed = model.ngrams, pack(model, workspace, compact)
            del model  # Unless the caller keeps the tables, each level is freed once it is written.
            nglm.write(packed, draft, f"write {path}", workspace)
        return ngrams

    def write_arpa(model: Contents | Storage) -> list[int]:
        if isinstance(model, Storage):
            with model.unchanged():
                return write_arpa(model.contents(workspace))
        if not isinstance(model, Tables):
            raise OptionError(not_a_backoff_model("the model"))
        file.writelines(_as_arpa(model, workspace))
        return model.ngrams

    if not is_arpa_name(path):
        with replacing(path) as draft:
            workspace.require_shared(draft)
            yield write_nglm
    elif compact:
        raise OptionError(f"--compact is a layout of .nglm files, and {path} would be ARPA")
    else:
        with writing(path) as file:
            yield write_arpa


def _as_arpa(tables: Tables, workspace: Workspace) -> Iterator[bytes | memoryview]:
    from ngram_lm.storage.arpa.writer import arpa_text
    from ngram_lm.storage.trie.completion import with_suffixes

    warn_of_arpa(tables.description.tokenizer, tables.vocabulary)
    return arpa_text(with_suffixes(tables, workspace), workspace)
