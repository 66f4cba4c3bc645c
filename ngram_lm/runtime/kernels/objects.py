"""Python objects inside a brief kernel, for calls that are too short to afford any Python code.

A kernel that returns a `PyObject` gives away one reference to it, or returns NULL after an error.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import U8, PyObject, layout, routine
from ngram_lm.runtime.kernels.instructions import load64, memory_at, on_stack, python, store64

NULL = np.uint64(0)
_TYPE, _SLOT = np.uint64(layout.TYPE), np.uint64(layout.FIRST_SLOT)


class Buffer(NamedTuple):
    """The bytes inside an object. A routine cannot return a bare array."""

    data: U8


@routine
def _pointer_at(address: Any) -> Any:
    return load64(memory_at(address, 8), 0)


@routine
def is_instance(value: PyObject, kind: PyObject) -> bool:
    own = _pointer_at(value + _TYPE)
    return own == kind or np.int32(python("PyType_IsSubtype", own, kind)) != 0


@routine
def release(value: PyObject) -> None:
    if value:
        python("Py_DecRef", value)


@routine
def only_slot(owner: PyObject) -> Any:
    """The attribute of an object whose class has one slot, or NULL. The reference is borrowed."""
    return _pointer_at(owner + _SLOT)


@routine
def set_only_slot(owner: PyObject, value: PyObject) -> None:
    """It takes over the value's reference."""
    old = only_slot(owner)
    store64(memory_at(owner + _SLOT, 8), 0, value)
    release(old)


@routine
def call(function: PyObject, argument: PyObject) -> Any:
    arguments = python("PyTuple_New", 1)
    if not arguments:
        return NULL
    python("Py_IncRef", argument)
    python("PyTuple_SetItem", arguments, 0, argument)
    result = python("PyObject_Call", function, arguments, NULL)
    release(arguments)
    return result


@routine
def contents(value: PyObject) -> Buffer:
    """Those of a `bytes` object."""
    return Buffer(memory_at(python("PyBytes_AsString", value), python("PyBytes_Size", value)))


@routine
def utf8(value: PyObject) -> Buffer:
    """That of a `str`. It is empty for anything else, and for text that cannot be encoded."""
    size = on_stack(1)
    data = python("PyUnicode_AsUTF8AndSize", value, size.ctypes.data)
    if data:
        return Buffer(memory_at(data, size[0]))
    python("PyErr_Clear")
    return Buffer(memory_at(value, 0))


@routine
def new_float(value: float) -> Any:
    return python("PyFloat_FromDouble", np.float64(value))


@routine
def new_tuple(items: tuple[Any, ...]) -> Any:
    """It takes over the items' references. NULL if any of them is."""
    made, is_whole = python("PyTuple_New", len(items)), True
    for index, item in enumerate(items):
        is_whole &= (made != NULL) & (item != NULL)
        if is_whole:
            python("PyTuple_SetItem", made, index, item)
        else:
            release(item)
    if not is_whole:
        release(made)
    return made if is_whole else NULL
