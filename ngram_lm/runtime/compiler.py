"""Turns a kernel into machine code with numba, and keeps that code between runs."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import platformdirs
import xxhash
from numba import types
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from ngram_lm.runtime import intrinsics  # noqa: F401  (importing it registers them)
from ngram_lm.runtime.kernels import unregistered_routines

# Without numba's allocator (`_nrt`) there is no reference counting, in loops or in calls.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PLAIN_TYPES = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    bytes: numba.typeof(b""),
}


def compile_kernel(function: Callable[..., Any]) -> Any:
    with global_compiler_lock:
        return _compile(function)


@cache
def _compile(function: Callable[..., Any]) -> Any:
    while unregistered_routines:
        register_jitable(forceinline=True, **_OPTIONS)(unregistered_routines.pop())
    hints = get_type_hints(function, include_extras=True)
    del hints["return"]
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    if _cache_folder() is not None:
        dispatcher._cache = _KernelCache(function)
    else:
        _announce("no cache folder can be written, so every run does this; set NUMBA_CACHE_DIR")
    dispatcher.compile(tuple(map(_numba_type, hints.values())))
    dispatcher.disable_compile()
    return dispatcher


def _numba_type(hint: Any) -> Any:
    if hint in _PLAIN_TYPES:
        return _PLAIN_TYPES[hint]
    writable = get_origin(hint) is Annotated
    element = hint
    while arguments := get_args(element):
        element = arguments[0] if get_origin(element) is Annotated else arguments[-1]
    return types.Array(numba.from_dtype(element), 1, "C", readonly=not writable)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, in a folder of our own and quicker to start.

    Each kernel has one signature, so processes that race to fill it write the same entries.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        hosts_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = hosts_folder

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler, which finished kernels do not need.
        code = self._load_overload(signature, context)
        if code is None:
            _announce("this takes a few seconds, once")
        return code

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # A full disk costs the next run time; this one can go on.
            super().save_overload(signature, code)


@cache
def _cache_folder() -> str | None:
    """A folder named by all our sources, since numba would miss a change to a routine's file."""
    digest = xxhash.xxh3_64(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        source = path.read_bytes()
        if b"runtime.kernels" in source:
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("ngram-lm")
    folder = os.path.join(root, digest.hexdigest())
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


@cache
def _announce(outlook: str) -> None:
    logging.getLogger("ngram_lm").info("compiling for this machine (%s)", outlook)
