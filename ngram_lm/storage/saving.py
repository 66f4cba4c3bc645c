"""Saves a model in the format that its name asks for."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from enum import Enum
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from ngram_lm.errors import OptionError, option
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage import nglm
from ngram_lm.storage.base import Storage
from ngram_lm.storage.ensemble.parts import Contents, not_a_backoff_model
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import last_reopened
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.reading import files
from ngram_lm.text.tokenizing.checks import warn_of_lost_options
from ngram_lm.text.writing.output import descriptor_of, replacing, writing

Writer = Callable[[Contents | Storage], list[int]]  # Returns the number of n-grams of each order.

_ARPA_SUFFIXES, _KENLM_SUFFIXES = (".arpa", ".lm"), (".bin", ".binary", ".klm")
MODEL_SUFFIXES = ".nglm", *_ARPA_SUFFIXES, *_KENLM_SUFFIXES
_MAPPED_FILES_ARE_LOCKED = os.name == "nt"


class Holder(Protocol):
    storage: Storage

    def release_file(self) -> None: ...


holders: "WeakSet[Holder]" = WeakSet()


class Format(Enum):
    NGLM = ".nglm"
    ARPA = "ARPA"
    KENLM = "KenLM's binary format"


def refuse_order_as_name(path: Path) -> None:
    """KenLM's `-o` is the order."""
    if str(path).isdigit():
        raise OptionError(
            f"-o names the output file; for the order, use {option(order=path)} or -n {path}"
        )


def format_named(path: Path) -> Format:
    """Refuses a name that says no format, so that a slip cannot overwrite a corpus."""
    if descriptor_of(path) == 1 or files.format_suffix(path) in _ARPA_SUFFIXES:
        return Format.ARPA
    if path.suffix.lower() == ".nglm":
        return Format.NGLM
    if path.suffix.lower() in _KENLM_SUFFIXES:
        return Format.KENLM
    refuse_order_as_name(path)
    raise OptionError(
        f"a model's name ends in .nglm, .arpa or .arpa.gz (or .bz2, .xz, .zst), or in .bin, .binary"
        f" or .klm for KenLM's binary format: {path}"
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

    def export(model: Contents | Storage) -> list[int]:
        if isinstance(model, Storage):
            with model.unchanged():
                return export(model.listed(workspace))
        if not isinstance(model, Tables):
            raise OptionError(not_a_backoff_model("the model"))
        warn_of_lost_options(model.description.tokenizer, model.vocabulary, form.value)
        if form is Format.ARPA:
            file.writelines(_as_arpa(model, workspace))
        else:
            from ngram_lm.storage.kenlm.writer import write_probing

            write_probing(model, draft, f"write {path}", workspace)
        return model.ngrams

    if (form := format_named(path)) is not Format.NGLM and compact:
        raise OptionError(
            f"{option(compact=True)} is a layout of .nglm files, and {path} would be {form.value}"
        )
    if form is Format.ARPA:
        with writing(path) as file:
            yield export
    else:
        with replacing(path, stays_cached=form is Format.NGLM) as draft:
            workspace.require_shared(draft)
            yield write_nglm if form is Format.NGLM else export


def _as_arpa(tables: Tables, workspace: Workspace) -> Iterator[bytes | memoryview]:
    from ngram_lm.storage.arpa.writer import arpa_text
    from ngram_lm.storage.trie.completion import with_suffixes

    return arpa_text(with_suffixes(tables, workspace), workspace)
