"""Turns a kernel into object code, with numba. Only a run that misses the cache imports this.

numba would optimise each routine and make machine code of it, and then again inside each of its
callers. Here routines are only translated, and a kernel is optimised once, with all of them in it.
"""

import inspect
from functools import cache
from types import FunctionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
from numba import types
from numba.core import compiler, registry
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import lower_builtin

from ngram_lm.runtime.kernels import PyObject
from ngram_lm.runtime.kernels.calling import Variant
from ngram_lm.runtime.kernels.entry import OBJECT, entry_module
from ngram_lm.runtime.kernels.instructions import routines

_PLAIN_TYPES = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    PyObject: OBJECT,
    bytes: numba.typeof(b""),
}
_TARGET = registry.cpu_target


def object_code(variant: Variant, name: str) -> bytes:
    """The function, behind an entry point of this name that CPython can call."""
    hints = get_type_hints(variant.function, include_extras=True)
    first, *others = (hints[name] for name in inspect.signature(variant.function).parameters)
    arguments = tuple(map(_numba_type, [variant.first_class or first, *others]))
    # A host may set NUMBA_DISABLE_JIT for its own code, but numba's library needs the JIT.
    with global_compiler_lock:
        hosts_choice, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
        try:
            for routine in list(routines):
                _declare(routine)
            translated = _translate(variant.function, arguments)
        finally:
            numba.config.DISABLE_JIT = hosts_choice
        library = translated.target_context.codegen().create_library(name)
        library.enable_object_caching()
        library.add_ir_module(entry_module(translated, name, variant, hints["return"] == PyObject))
        library.add_linking_library(translated.library)
        _, _, (code, _) = library.serialize_using_object_code()
    return code


class _Translation(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is only there to be linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _translate(function: FunctionType, arguments: tuple[Any, ...]) -> Any:
    """Without numba's allocator (`nrt`) and wrappers, the code needs nothing of numba's to run."""
    flags = compiler.Flags()
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", True
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.boundscheck = bool(numba.config.BOUNDSCHECK)
    contexts = _TARGET.typing_context, _TARGET.target_context
    library = _Translation(_TARGET.target_context.codegen(), function.__qualname__)
    return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, library)


def _signature(routine: FunctionType, arguments: Any) -> Any:
    return _translate(routine, tuple(map(types.unliteral, arguments))).signature


def _template(routine: FunctionType, generic: Any) -> type:
    return type("Template", (AbstractTemplate,), {"key": routine, "generic": generic})


@cache
def _declare(routine: FunctionType) -> None:
    """Tell numba how to find the type of a call of the routine, and how to make that call."""

    def generic(_: Any, arguments: Any, keywords: Any) -> Any:
        return None if keywords else _signature(routine, arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        translated = _translate(routine, signature.args)
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, signature, values)

    infer_global(routine, types.Function(_template(routine, generic)))
    lower_builtin(routine, types.VarArg(types.Any))(lower)


@infer_getattr
class _Methods(AttributeTemplate):  # type: ignore[misc]
    """Makes `owner.method(...)` a plain call of the routine in the named tuple's own class."""

    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        routine = vars(owner.instance_class).get(name)
        if not (isinstance(routine, FunctionType) and routine in routines):
            return None

        def generic(_: Any, arguments: Any, keywords: Any) -> Any:
            signature = _signature(routine, (owner, *arguments))
            return None if keywords else signature.replace(args=signature.args[1:], recvr=owner)

        return types.BoundFunction(_template(routine, generic), owner)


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
