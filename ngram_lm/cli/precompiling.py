"""Finds every kernel in the package, and compiles those that the cache lacks."""

import pkgutil
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import ngram_lm
from ngram_lm.errors import FileError
from ngram_lm.runtime.kernels import Kernel, cache
from ngram_lm.runtime.kernels.calling import Variant
from ngram_lm.runtime.kernels.linker import compile_anew, symbol_of
from ngram_lm.runtime.tasks.workspace import Workspace


class _NamedKernel(NamedTuple):
    """A kernel by name, since the function behind it cannot be pickled."""

    module: str
    name: str
    first_class: type

    @property
    def variant(self) -> Variant:
        return getattr(import_module(self.module), self.name).variant(self.first_class)

    def run(self) -> None:
        compile_anew(self.variant)


def fill_cache(workspace: Workspace) -> tuple[int, Path]:
    """Returns how many kernels there are, and where. Only processes can compile side by side."""
    jobs = _jobs()
    missing = [job for job in jobs if cache.read(symbol_of(job.variant)) is None]
    if not missing and cache.shipped().exists():
        return len(jobs), cache.shipped()
    folder = cache.folder()
    if folder is None or (missing and not cache.prepare()):
        raise FileError("no cache folder can be written; name one in NUMBA_CACHE_DIR")
    with ProcessPoolExecutor(min(workspace.threads, 8), get_context("spawn")) as pool:
        list(workspace.shown(pool.map(_NamedKernel.run, missing), missing, "compiling"))
    if any(cache.read(symbol_of(job.variant)) is None for job in missing):
        raise FileError(f"cannot write to {folder}; is the disk full?")
    return len(jobs), folder


def _jobs() -> list[_NamedKernel]:
    members = _members()
    classes = [value for value in members.values() if hasattr(value, "_fields")]
    return [
        _NamedKernel(*place, first_class)
        for place, value in members.items()
        if isinstance(value, Kernel)
        for first_class in (filter(value.accepts, classes) if value.protocol else [object])
    ]


def _members() -> dict[tuple[str, str], Any]:
    """What each module defines, but for the compiler's modules and those of missing extras."""
    members = {}
    for found in pkgutil.walk_packages(ngram_lm.__path__, "ngram_lm."):
        source = found.module_finder.find_spec(found.name).loader.get_source(found.name)  # type: ignore[call-arg,union-attr]
        if "ngram_lm.runtime.kernels import" in source and not found.name.startswith(
            "ngram_lm.runtime.kernels"
        ):
            for name, value in vars(import_module(found.name)).items():
                if getattr(value, "__module__", None) == found.name:
                    members[found.name, name] = value
    return members
