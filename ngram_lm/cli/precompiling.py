"""Compiles kernels ahead of their use. Only processes can compile side by side."""

import os
import pickle
import pkgutil
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import chain
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, NamedTuple

import ngram_lm
from ngram_lm.errors import FileError
from ngram_lm.runtime.kernels import Kernel, cache
from ngram_lm.runtime.kernels.calling import Variant
from ngram_lm.runtime.kernels.linker import compile_anew, symbol_of
from ngram_lm.runtime.tasks.columns import even_spans
from ngram_lm.runtime.tasks.workspace import Workspace

_MOST_PROCESSES = 8
_KERNELS_A_PROCESS = 8  # Fewer take less time than it does to load numba.
_COMPILED_FUNCTION = re.compile(r"@(kernel|brief_kernel|callee|routine)\b")
# What a newcomer's first commands need of each module: all its kernels, or those after the colon.
_FIRST_USE = """
    text.lexicon text.spans text.framing text.vocabulary
    runtime.arrays.indexing runtime.arrays.packing runtime.arrays.buckets runtime.arrays.groups
    runtime.arrays.windows runtime.arrays.logarithms
    storage.trie.growth storage.trie.index storage.fast.nodes storage.words
    training.counting.statistics training.counting.held_out
    training.smoothing.block training.smoothing.jelinek_mercer
    evaluation.tally evaluation.bootstrap cli.joining
    scoring.passages scoring.compiled scoring.stepper scoring.phrases:context_tokens
    scoring.backoff.sampler scoring.backoff.followers scoring.backoff.stepping
    scoring.backoff.matching:find_words,score_run
"""
_WORKER = """
import gc, os, pickle, sys
gc.set_threshold(500_000)
sys.path = pickle.load(sys.stdin.buffer)
from ngram_lm.cli.precompiling import _in_turn
for _ in _in_turn(pickle.load(sys.stdin.buffer)):
    os.write(1, b".")
os._exit(0)
"""


class _NamedKernel(NamedTuple):
    """A kernel by name, since the function behind it cannot be pickled."""

    module: str
    name: str
    first_class: type

    @property
    def variant(self) -> Variant:
        return getattr(import_module(self.module), self.name).variant(self.first_class)

    @property
    def is_missing(self) -> bool:
        return cache.read(symbol_of(self.variant)) is None


def fill_cache(workspace: Workspace) -> tuple[int, Path]:
    """With every kernel. Returns how many there are, and where."""
    kernels = every_kernel()
    missing = [each for each in kernels if each.is_missing]
    if not missing and cache.shipped().exists():
        return len(kernels), cache.shipped()
    folder = cache.folder()
    if folder is None or (missing and not cache.prepare()):
        raise FileError("no cache folder can be written; name one in NUMBA_CACHE_DIR")
    compiled = chain(_side_by_side(missing, workspace), _in_turn(missing))
    deque(workspace.shown(compiled, missing, "compiling"), 0)
    if any(each.is_missing for each in missing):
        raise FileError(f"cannot write to {folder}; is the disk full?")
    return len(kernels), folder


def compile_for_first_use(variant: Variant, threads: int | None) -> None:
    """If this kernel is among those, they are all compiled now, so that there is only one wait."""
    kernels, workspace = for_first_use(), Workspace.local(threads)
    if any(each.variant == variant for each in kernels):
        deque(_side_by_side([each for each in kernels if each.is_missing], workspace), 0)


def for_first_use() -> list[_NamedKernel]:
    from ngram_lm.storage.fast.lookups import FastLookups

    kernels = []
    for module, _, names in (entry.partition(":") for entry in _FIRST_USE.split()):
        own = _kernels_among(_members([f"ngram_lm.{module}"]), [FastLookups])
        kernels += [each for each in own if not names or each.name in names.split(",")]
    return kernels


def every_kernel() -> list[_NamedKernel]:
    """Modules without compiled functions are not imported, since some need numba or an extra."""
    modules = []
    for found in pkgutil.walk_packages(ngram_lm.__path__, "ngram_lm."):
        source = found.module_finder.find_spec(found.name).loader.get_source(found.name)  # type: ignore[call-arg,union-attr]
        if _COMPILED_FUNCTION.search(source) and ".runtime.kernels" not in found.name:
            modules.append(found.name)
    members = _members(modules)
    return _kernels_among(members, [x for x in members.values() if hasattr(x, "_fields")])


def _members(modules: list[str]) -> dict[tuple[str, str], Any]:
    """What each module itself defines."""
    return {
        (module, name): value
        for module in modules
        for name, value in vars(import_module(module)).items()
        if getattr(value, "__module__", None) == module
    }


def _kernels_among(members: dict[tuple[str, str], Any], classes: list[type]) -> list[_NamedKernel]:
    return [
        _NamedKernel(*place, first_class)
        for place, value in members.items()
        if isinstance(value, Kernel)
        for first_class in (filter(value.accepts, classes) if value.protocol else [object])
    ]


def _in_turn(kernels: Iterable[_NamedKernel]) -> Iterator[bytes]:
    return (compile_anew(each.variant) for each in kernels if each.is_missing)


def _side_by_side(kernels: list[_NamedKernel], workspace: Workspace) -> Iterator[bytes]:
    """Yields as each is done. Whatever the processes fail to compile is left to the caller.

    A process takes its own share, and then the others' from the far end. If this one is killed,
    they end when they next have something to report.
    """
    count = min(workspace.threads, _MOST_PROCESSES, len(kernels) // _KERNELS_A_PROCESS)
    if count < 2:
        return
    reading, writing = os.pipe()
    with suppress(OSError), ExitStack() as processes, open(reading, "rb", 0) as progress:
        with open(writing, "wb") as output:
            for share in even_spans(len(kernels), count):
                process: Any = processes.enter_context(
                    Popen(
                        [sys.executable, "-IB", "-c", _WORKER],
                        stdin=PIPE,
                        stdout=output,
                        stderr=DEVNULL,
                    )
                )
                with process.stdin as given:
                    pickle.dump(sys.path, given)
                    pickle.dump(kernels[share] + kernels[::-1], given)
        yield from iter(lambda: progress.read(1), b"")
