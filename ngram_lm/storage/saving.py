"""Saves a model in the format that its name asks for."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ngram_lm.errors import OptionError, warn
from ngram_lm.reading import files
from ngram_lm.storage import nglm
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.tokenizing.tokenizer import Tokenizer
from ngram_lm.trie.tables import Tables
from ngram_lm.writing.output import replacing, writing


def _is_arpa_name(path: Path) -> bool:
    """Refuses a name that says no format, so that a slip cannot overwrite a corpus."""
    if path == files.STANDARD_STREAM or files.format_suffix(path) == ".arpa":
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
def model_writer(
    target: str | os.PathLike[str], workspace: Workspace
) -> Iterator[Callable[[Tables], None]]:
    """Claims the output before the work starts. The model takes its place when the block ends."""
    path = Path(target)
    if not _is_arpa_name(path):
        with replacing(path) as draft:
            workspace.require_shared(draft)
            yield lambda tables: nglm.write(tables, draft, f"write {path}", workspace)
        return
    with writing(path) as file:
        yield lambda tables: file.writelines(_as_arpa(tables, workspace))


def _as_arpa(tables: Tables, workspace: Workspace) -> Iterator[bytes | memoryview]:
    from ngram_lm.storage.arpa.writer import arpa_text
    from ngram_lm.trie.completion import with_suffixes

    if tables.tokenizer not in (Tokenizer(), Tokenizer.fitting(tables.vocabulary.lines)):
        warn(f"ARPA cannot store text options; repeat {tables.tokenizer.flags} to use this model")
    return arpa_text(with_suffixes(tables, workspace), workspace)
