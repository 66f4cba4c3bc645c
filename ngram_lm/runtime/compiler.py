"""Turns a kernel into object code, with numba. Only a run that misses the cache imports this."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from ngram_lm.runtime.entry import entry_module
from ngram_lm.runtime.kernels import Kernel, unregistered_routines

# Without numba's allocator (`_nrt`) and wrappers, the code needs nothing of numba's to run.
_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}
_PLAIN_TYPES = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    bytes: numba.typeof(b""),
}


def object_code(kernel: Kernel, name: str) -> bytes:
    """The kernel, behind an entry point of this name that CPython can call."""
    hints = get_type_hints(kernel.function, include_extras=True)
    del hints["return"]
    signature = tuple(map(_numba_type, hints.values()))
    with global_compiler_lock, _jit_enabled():
        while unregistered_routines:
            register_jitable(forceinline=True, **_OPTIONS)(unregistered_routines.pop())
        compiled = numba.njit(signature, **_OPTIONS)(kernel.function).overloads[signature]
        library = compiled.target_context.codegen().create_library(name)
        library.enable_object_caching()
        library.add_ir_module(entry_module(compiled, name, kernel.is_brief))
        library.add_linking_library(compiled.library)
        _, _, (code, _) = library.serialize_using_object_code()
    return code


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """A host may set NUMBA_DISABLE_JIT for its own code, but kernels cannot run as Python."""
    hosts_choice, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = hosts_choice


def _numba_type(hint: Any) -> Any:
    if hint in _PLAIN_TYPES:
        return _PLAIN_TYPES[hint]
    writable = get_origin(hint) is Annotated
    element = hint
    while arguments := get_args(element):
        element = arguments[0] if get_origin(element) is Annotated else arguments[-1]
    return types.Array(numba.from_dtype(element), 1, "C", readonly=not writable)
