"""Opens a saved model."""

import os
from pathlib import Path

from ngram_lm.model import Model
from ngram_lm.reading.options import TextOptions
from ngram_lm.storage.loading import ModelFile
from ngram_lm.tasks.workspace import Workspace


def load(
    path: str | os.PathLike[str],
    *,
    verify: bool = True,
    copy: bool = False,
    tokenizer: str | os.PathLike[str] | None = None,
    normalize: str | None = None,
    lowercase: bool | None = None,
    split_sentences: bool | None = None,
    encoding: str = "utf-8",
    threads: int | None = None,
    progress: bool = False,
) -> Model:
    """Open an `.nglm` or ARPA file. Text options replace the stored ones.

    `verify=False` skips the checksum. `copy=True` reads a file of any size into memory, where it
    is safe from whatever then happens to the file. `encoding` is an ARPA file's.
    """
    options = TextOptions(
        tokenizer, lowercase, split_sentences, encoding=encoding, normalize=normalize
    )
    storage = ModelFile(Path(path), encoding, verify, copy).open(Workspace.local(threads, progress))
    return Model(storage.described(tokenizer=options.for_model(storage)))
