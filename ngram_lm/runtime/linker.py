"""Makes a kernel callable. Its object code is kept between runs, and llvmlite alone loads it."""

import ctypes
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import platformdirs
import xxhash

from ngram_lm.runtime.kernels import Kernel

_METH_FASTCALL = 0x80
_CHECKSUM_BYTES = 8
_NUMBA_SETTINGS = "BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES", "DEBUGINFO", "ENABLE_AVX", "OPT"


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


def link(kernel: Kernel) -> Callable[..., Any]:
    name = f"{kernel.function.__module__}.{kernel.function.__name__}"
    with _lock:
        if name not in _definitions:
            engine = _engine()
            engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(kernel, name)))
            engine.finalize_object()
            address = engine.get_function_address(name)
            _definitions[name] = _MethodDef(name.encode(), address, _METH_FASTCALL)
            _keep_forever(_definitions[name])
    return _new_function(_definitions[name], np.ndarray, None)


@cache
def _engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return _keep_forever(llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine))


def _keep_forever(value: Any) -> Any:
    """A function has bare pointers to its definition and code, and may outlive this module."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def _object_code(kernel: Kernel, name: str) -> bytes:
    path = _cache_folder() / name
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum == xxhash.xxh3_64_digest(code):  # A crash or a race may have left a part.
            return code
    _announce()
    from ngram_lm.runtime.compiler import object_code

    code = object_code(kernel, name)
    with suppress(OSError):  # That costs the next run time; this one can go on.
        path.write_bytes(xxhash.xxh3_64_digest(code) + code)
    return code


@cache
def _cache_folder() -> Path:
    """Named by all that the code depends on: the processor, Python and the kernels' sources."""
    machine = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    settings = [os.environ.get(f"NUMBA_{name}") for name in _NUMBA_SETTINGS]
    digest = xxhash.xxh3_64(str([machine, EXTENSION_SUFFIXES, settings]).encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        source = path.read_bytes()
        if b"runtime.kernels" in source or path.parent.name == "runtime":
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("ngram-lm")
    return Path(root, digest.hexdigest())


@cache
def _announce() -> None:
    with suppress(OSError):
        _cache_folder().mkdir(parents=True, exist_ok=True)
    logging.getLogger("ngram_lm").info(
        "compiling for this machine (%s)",
        "this takes a few seconds, once"
        if os.access(_cache_folder(), os.W_OK)
        else "no cache folder can be written, so every run does this; set NUMBA_CACHE_DIR",
    )
