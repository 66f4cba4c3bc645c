"""Makes a kernel callable. Its object code is kept between runs, and llvmlite alone loads it."""

import ctypes
import functools
import inspect
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from ngram_lm.runtime import kernels
from ngram_lm.runtime.forking import linking
from ngram_lm.runtime.kernels import Kernel, cache, layout
from ngram_lm.runtime.kernels.calling import Closure, Variant
from ngram_lm.runtime.kernels.fingerprint import fingerprint

_FASTCALL_WITH_KEYWORDS = 0x82


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_MethodDef), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_addresses: dict[str, int] = {}


def link(variant: Variant, closure: Closure) -> Callable[..., Any]:
    name = (closure.method or variant.function).__name__
    definition = _definition(load(variant), name, _documentation(closure.method))
    return _new_function(definition, closure, None)


@functools.cache
def symbol_of(variant: Variant) -> str:
    return f"{variant.function.__module__}.{variant.function.__name__}.{fingerprint(variant)}"


def load(variant: Variant) -> int:
    """The address of the entry point."""
    symbol = symbol_of(variant)
    if symbol not in _addresses:
        with linking:
            if symbol not in _addresses:
                engine = _engine()
                engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(variant, symbol)))
                engine.finalize_object()
                _addresses[symbol] = engine.get_function_address(symbol)
    return _addresses[symbol]


def _documentation(method: Any) -> str:
    """In the form from which `help` and `inspect` take a built-in function's signature."""
    if method is None:
        return ""
    parameters = inspect.signature(method).parameters.values()
    plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return f"{method.__name__}{plain}\n--\n\n{method.__doc__ or ''}"


@functools.cache
def _definition(address: int, name: str, documentation: str) -> _MethodDef:
    fields = name.encode(), address, _FASTCALL_WITH_KEYWORDS, documentation.encode()
    return _keep_forever(_MethodDef(*fields))


@functools.cache
def _engine() -> Any:
    layout.check()
    for error in (TypeError, SystemError):  # To numba, the symbol is the class and not a pointer.
        llvm.add_symbol(f"PyExc_{error.__name__}", id(error))
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return _keep_forever(llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine))


def _keep_forever(value: Any) -> Any:
    """A function has bare pointers to its definition and code, and may outlive this module."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def _object_code(variant: Variant, symbol: str) -> bytes:
    if code := cache.read(symbol):
        return code
    if cache.prepare():
        if kernels.before_compiling is not None:
            kernels.before_compiling(variant)
        for other in _companions(variant):
            if not cache.read(symbol_of(other)):
                compile_anew(other)
    return cache.read(symbol) or compile_anew(variant)


def _companions(variant: Variant) -> list[Variant]:
    """The other plain kernels of its module.

    Slightly different input would need them, and each takes far less time than loading numba again.
    """
    function = variant.function
    own = (each for each in function.__globals__.values() if isinstance(each, Kernel))
    plain = (each.variant(object) for each in own if not (each.protocol or each.is_brief))
    return [x for x in plain if x != variant and x.function.__module__ == function.__module__]


def compile_anew(variant: Variant) -> bytes:
    """The object code, which also goes into the cache."""
    from ngram_lm.runtime.kernels.compiler import object_code

    cache.write(symbol := symbol_of(variant), code := object_code(variant, symbol))
    return code
