"""Tells languages or authors apart, with a model of each."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ngram_lm.api.loader import ModelOrPath, named_models, opened
from ngram_lm.applications.tabulating.classes import Classifier
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import Storage
from ngram_lm.text.reading.files import COMPRESSION_SUFFIXES
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.reader import Text

if TYPE_CHECKING:
    from typing_extensions import Unpack


def classify(
    models: Mapping[str, ModelOrPath] | Iterable[ModelOrPath],
    texts: Text,
    *,
    keep_text: bool = False,
    threads: int | None = None,
    progress: bool = False,
    **text_options: "Unpack[TextKeywords]",
) -> dict[str, NDArray[Any]]:
    """The columns of the command, with a row for each text, line or record.

    `best` names the likeliest model, and `probability` is its posterior under equal priors. Each
    model's column has its bits per byte. Models in a list are named after their files.
    """
    options, workspace = TextOptions(**text_options), Workspace.local(threads, progress)
    return Classifier(labelled(models, workspace), options, keep_text).columns(texts, workspace)


def labelled(models: Any, workspace: Workspace) -> list[tuple[str, Storage]]:
    named = named_models(models, _without_suffix)
    return [(name, opened(model, workspace).storage) for name, model in named]


def _without_suffix(name: str) -> str:
    path = Path(name)
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSION_SUFFIXES else path.stem
