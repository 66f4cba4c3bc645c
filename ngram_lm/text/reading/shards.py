"""Applies a task to every passage of a text, on threads or on a cluster's workers."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from ngram_lm.runtime.tasks.cluster import Cluster
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.reading.files import is_stream
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, paths_in, read

_Result = TypeVar("_Result")
Apply = Callable[[Iterable[Passage], Workspace], Iterator[_Result]]  # A result for each passage.


def remote_files(
    text: Text, workspace: Workspace, options: TextOptions | None = None
) -> list[Path]:
    """The text's files, if a cluster's workers can read them for themselves."""
    paths = paths_in(text, options) if isinstance(workspace, Cluster) else None
    if not paths or any(map(is_stream, paths)):
        return []
    workspace.require_shared(paths[0])
    from ngram_lm.text.reading.folders import partition_of, with_partition

    return [with_partition(path.absolute(), partition_of(path)) for path in paths]


def map_passages(
    apply: Apply[_Result], text: Text, options: TextOptions, workspace: Workspace
) -> Iterator[_Result]:
    if paths := remote_files(text, workspace, options):
        return chain.from_iterable(map_files(apply, paths, options, workspace))
    return apply(read(text, options), workspace.at_home())


def map_files(
    apply: Apply[_Result], paths: list[Path], options: TextOptions, cluster: Workspace
) -> Iterator[list[_Result]]:
    return cluster.stream(partial(_map_file, apply, options), paths, "scoring")


def _map_file(apply: Apply[_Result], options: TextOptions, path: Path) -> list[_Result]:
    return list(apply(read(path, options), Workspace()))
