"""Where CPython and numpy keep the fields that compiled code reads, in bytes into their objects."""

import ctypes
import platform
from collections.abc import Iterator
from functools import cache
from types import MethodType
from typing import Any

import numpy as np

from ngram_lm.errors import NgramError

_HEAD = object.__basicsize__

TYPE = _HEAD - 8
FIRST_SLOT = _HEAD  # Of an instance of a class with `__slots__`.
TUPLE_ITEMS = tuple.__basicsize__
VECTORCALL_OFFSET = _HEAD + 40  # Of a type: where its instances have the function that calls them.
# Of numpy 2's PyArrayObject and PyArray_Descr, whose leading fields its ABI fixes.
DATA, DIMENSIONS, SHAPE, DTYPE, FLAGS = (_HEAD + x for x in (0, 8, 16, 40, 48))
KIND, BYTE_ORDER, ITEM_SIZE = (_HEAD + x for x in (8, 10, 24))
CONTIGUOUS, WRITABLE = 0x1, 0x400


class _Slotted:
    __slots__ = ("only",)
    only: object


@cache
def check() -> None:
    """Under another layout a kernel would crash or read the wrong memory, so none is linked."""
    for what, found, expected in _probes():
        if found != expected:
            python = f"{platform.python_implementation()} {platform.python_version()}"
            raise NgramError(
                f"the compiled loops cannot find {what} under {python} with numpy {np.__version__};"
                " use a 64-bit CPython with numpy 2"
            )


def _probes() -> Iterator[tuple[str, Any, Any]]:
    """Lazily, since a pointer is followed only if the fields around it were right."""

    def read(value: object, offset: int, kind: Any = ctypes.c_int64) -> Any:
        return kind.from_address(id(value) + offset).value

    yield "64-bit addresses", ctypes.sizeof(ctypes.c_void_p), 8
    array, slotted = np.zeros(3, np.uint16), _Slotted()
    slotted.only = pair = (None, array)
    yield "an object's type", read(array, TYPE), id(np.ndarray)
    yield "a tuple's items", read(pair, TUPLE_ITEMS + 8), id(array)
    yield "an object's slot", read(slotted, FIRST_SLOT), id(pair)
    has_call = 0 < read(MethodType, VECTORCALL_OFFSET) < MethodType.__basicsize__
    yield "a method's call", has_call, True
    yield "an array's data", read(array, DATA), array.ctypes.data
    yield "an array's dimensions", read(array, DIMENSIONS, ctypes.c_int32), 1
    yield "an array's type", read(array, DTYPE), id(array.dtype)
    yield "an array's flags", read(array, FLAGS, ctypes.c_int32), array.flags.num
    yield "an array's length", ctypes.c_int64.from_address(read(array, SHAPE)).value, 3
    yield "the kind of an array's items", read(array.dtype, KIND, ctypes.c_char), b"u"
    yield "the order of an item's bytes", read(array.dtype, BYTE_ORDER, ctypes.c_char), b"="
    yield "the size of an array's items", read(array.dtype, ITEM_SIZE), 2
