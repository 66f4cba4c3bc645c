"""Makes a kernel callable. Its object code is kept between runs, and llvmlite alone loads it."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from ngram_lm.kernels import cache
from ngram_lm.kernels.fingerprint import fingerprint

Kinds = tuple[type, ...]

_METH_FASTCALL = 0x80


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
_definitions: dict[str, _MethodDef] = {}
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # A fork waits, or its child could inherit a held lock.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def link(function: Callable[..., Any], kinds: Kinds, is_brief: bool) -> Callable[..., Any]:
    """`kinds` has the class of the first argument, if its annotation is a protocol."""
    name = f"{function.__module__}.{function.__name__}.{fingerprint(function, kinds, is_brief)}"
    with _lock:
        if name not in _definitions:
            engine = _engine()
            code = _object_code(function, kinds, name, is_brief)
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            address = engine.get_function_address(name)
            _definitions[name] = _MethodDef(name.encode(), address, _METH_FASTCALL)
            _keep_forever(_definitions[name])
    return _new_function(_definitions[name], np.ndarray, None)


@functools.cache
def _engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return _keep_forever(llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine))


def _keep_forever(value: Any) -> Any:
    """A function has bare pointers to its definition and code, and may outlive this module."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def _object_code(function: Callable[..., Any], kinds: Kinds, name: str, is_brief: bool) -> bytes:
    if code := cache.read(name):
        return code
    cache.prepare()
    from ngram_lm.kernels.compiler import object_code

    cache.write(name, code := object_code(function, kinds, name, is_brief))
    return code
