"""Opens a saved model."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ngram_lm.api.model import Model
from ngram_lm.errors import OptionError, as_list, option
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.loading import ModelFile
from ngram_lm.text.reading.options import TextOptions

ModelOrPath: TypeAlias = Model | str | os.PathLike[str]


def load(
    path: str | os.PathLike[str],
    *,
    verify: bool = True,
    copy: bool = False,
    tokenizer: str | os.PathLike[str] | None = None,
    normalize: str | None = None,
    lowercase: bool | None = None,
    split_sentences: bool | None = None,
    eos_token: str | int | None = None,
    encoding: str = "utf-8",
    threads: int | None = None,
    progress: bool = False,
) -> Model:
    """Open an `.nglm` or ARPA file. Text options replace the stored ones.

    `verify=False` skips the checksum. `copy=True` reads a file of any size into memory, where it
    is safe from whatever then happens to the file. `encoding` is an ARPA file's.
    """
    options = TextOptions(
        tokenizer,
        lowercase,
        split_sentences,
        encoding=encoding,
        normalize=normalize,
        eos_token=eos_token,
    )
    storage = ModelFile(Path(path), encoding, verify, copy).open(Workspace.local(threads, progress))
    return Model(storage.described(tokenizer=options.for_model(storage)))


def list_of_models(models: Any) -> list[ModelOrPath]:
    """One model or path, or any iterable of them."""
    listed = as_list(models)
    for each in listed:
        if not isinstance(each, Model | str | os.PathLike):
            raise OptionError(f"a model must be a Model or the path of one, not {each!r:.40}")
    return listed


def named_models(
    models: Iterable[ModelOrPath] | Mapping[str, ModelOrPath],
    name_of: Callable[[str], str] = str,
) -> list[tuple[str, ModelOrPath]]:
    """By their keys, or else after their paths, or else by number."""
    listed = list_of_models(models.values() if isinstance(models, Mapping) else models)
    if not listed:
        raise OptionError(f"{option('models')} is empty")
    if isinstance(models, Mapping):
        return list(zip(map(str, models), listed))
    paths = (each.storage.origin.path if isinstance(each, Model) else each for each in listed)
    names = (
        name_of(os.fspath(path)) if path else f"model {number}"
        for number, path in enumerate(paths, 1)
    )
    return list(zip(names, listed))


def opened(model: ModelOrPath, workspace: Workspace) -> Model:
    if isinstance(model, Model):
        return model
    return load(model, threads=workspace.threads, progress=workspace.progress)
