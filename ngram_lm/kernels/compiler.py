"""Turns a kernel into object code, with numba. Only a run that misses the cache imports this."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, register_jitable

from ngram_lm.kernels import PyObject
from ngram_lm.kernels.calling import Variant
from ngram_lm.kernels.entry import OBJECT, entry_module
from ngram_lm.kernels.instructions import routines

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
    PyObject: OBJECT,
    bytes: numba.typeof(b""),
}


_registered: set[Any] = set()  # The routines and methods that numba knows of.


def object_code(variant: Variant, name: str) -> bytes:
    """The function, behind an entry point of this name that CPython can call."""
    *hints, result = get_type_hints(variant.function, include_extras=True).values()
    signature = tuple(map(_numba_type, [variant.first_class or hints[0], *hints[1:]]))
    with global_compiler_lock, _jit_enabled():
        _register_routines()
        compiled = numba.njit(signature, **_OPTIONS)(variant.function).overloads[signature]
        library = compiled.target_context.codegen().create_library(name)
        library.enable_object_caching()
        library.add_ir_module(entry_module(compiled, name, variant, result == PyObject))
        library.add_linking_library(compiled.library)
        _, _, (code, _) = library.serialize_using_object_code()
    return code


def _register_routines() -> None:
    for routine in routines - _registered:
        register_jitable(forceinline=True, **_OPTIONS)(routine)
        _registered.add(routine)


@infer_getattr
class _Methods(AttributeTemplate):  # type: ignore[misc]
    """Makes `owner.method(...)` a plain call of the routine in the named tuple's own class."""

    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        routine = vars(owner.instance_class).get(name)
        if not (isinstance(routine, FunctionType) and routine in routines):
            return None
        function = self.context.resolve_value_type(routine)

        def generic(template: Any, arguments: Any, keywords: Any) -> Any:
            return function.get_call_type(self.context, (owner, *arguments), keywords).as_method()

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            plain = function.get_call_type(self.context, signature.args, {})
            call = context.get_function(function, plain)
            context.add_linking_libs(getattr(call, "libs", ()))
            return call(builder, values)

        if (routine, owner) not in _registered:
            lower_builtin((routine, owner), types.VarArg(types.Any))(lower)
            _registered.add((routine, owner))
        members = {"key": (routine, owner), "generic": generic}
        return types.BoundFunction(type("Template", (AbstractTemplate,), members), owner)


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
    if hasattr(hint, "_fields"):
        fields = get_type_hints(hint, include_extras=True).values()
        return types.BaseTuple.from_types(list(map(_numba_type, fields)), hint)
    writable = get_origin(hint) is Annotated
    element = hint
    while arguments := get_args(element):
        element = arguments[0] if get_origin(element) is Annotated else arguments[-1]
    return types.Array(numba.from_dtype(element), 1, "C", readonly=not writable)
