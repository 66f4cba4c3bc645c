"""Digests of code, by which the cache knows a kernel.

They are taken from the functions in memory, not from their files. So they describe exactly what
numba would compile, even if the package was upgraded after it was imported.
"""

from collections.abc import Iterator
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Annotated, Any, get_args, get_origin

import numpy as np
import xxhash

from ngram_lm.runtime.kernels.instructions import routines

_PACKAGE = __name__.partition(".")[0]
_IN_THE_TOOLCHAIN = "numpy", "math"  # Their versions name the cache's folder.


def fingerprint(*values: Any) -> str:
    """Of some functions, classes and constants, and of all in this package that they refer to."""
    lines: list[str] = []
    _describe(values, lines, set())
    return xxhash.xxh3_64_hexdigest("\n".join(lines).encode())


def _describe(value: Any, lines: list[str], seen: set[Any]) -> None:
    """Nothing in the lines depends on a library's version, so that a wheel's code is found."""
    if isinstance(value, str | int | None):
        lines.append(repr(value))
    elif isinstance(value, tuple | list):
        lines.append(f"{len(value)} items")
        for item in value:
            _describe(item, lines, seen)
    elif isinstance(value, CodeType):
        lines.append(value.co_code.hex())
        lines.append(str([value.co_posonlyargcount, value.co_names, value.co_varnames]))
        _describe(value.co_consts, lines, seen)
    elif not isinstance(value, FunctionType) and (parts := get_args(value)):
        # Of an array's annotation only the items' type counts, which comes last.
        _describe(parts if get_origin(value) is Annotated else parts[-1], lines, seen)
    elif isinstance(value, FunctionType | type):
        lines.append(f"{value.__module__}.{value.__qualname__}")
        if value.__module__.partition(".")[0] == _PACKAGE and value not in seen:
            seen.add(value)
            _describe(_parts(value), lines, seen)
    elif isinstance(value, np.ndarray | np.generic):
        lines.append(f"{value.dtype.str} {value.tobytes().hex()}")
    elif isinstance(value, frozenset):
        lines.append(str(sorted(map(repr, value))))
    elif isinstance(value, ModuleType):
        lines.append(value.__name__)
    else:  # An object that shows its address is not one that a kernel can use.
        lines.append(repr(value).partition(" at 0x")[0])


def _parts(value: FunctionType | type) -> list[Any]:
    hints = list(value.__annotations__.items())
    if isinstance(value, EnumMeta):
        return list(value)
    if isinstance(value, type):
        return [
            hints,
            [x for x in vars(value).values() if isinstance(x, FunctionType) and x in routines],
        ]
    code, cells = value.__code__, value.__closure__ or ()
    used = [*_named(_names(code), value.__globals__, set()), *(x.cell_contents for x in cells)]
    # A routine's annotations are for the reader alone.
    return [code, value.__defaults__, used, [] if value in routines else hints]


def _names(code: CodeType) -> list[str]:
    """Of globals and attributes, in inner functions too."""
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _named(names: list[str], namespace: dict[str, Any], entered: set[Any]) -> Iterator[Any]:
    """What the names may stand for. A module among them is searched too, for `module.CONSTANT`."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        is_new_module = isinstance(value, ModuleType) and value not in entered
        if is_new_module and value.__name__ not in _IN_THE_TOOLCHAIN:
            yield from _named(names, vars(value), entered | {value})
