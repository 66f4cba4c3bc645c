"""How a compiled loop is declared. It is compiled, or loaded, when it is first called.

A kernel's annotations are its one signature: arrays are contiguous, and read-only unless marked
`Out`. Kernels fill the arrays that they are given.
"""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

_T = TypeVar("_T")
_Function = TypeVar("_Function", bound=Callable[..., Any])

Out: TypeAlias = Annotated[_T, "writable"]
Bools: TypeAlias = NDArray[np.bool_]
U8: TypeAlias = NDArray[np.uint8]
U32: TypeAlias = NDArray[np.uint32]
U64: TypeAlias = NDArray[np.uint64]
I64: TypeAlias = NDArray[np.int64]
F32: TypeAlias = NDArray[np.float32]
F64: TypeAlias = NDArray[np.float64]

AHEAD = 16  # How many items ahead a loop prefetches.

unregistered_routines: list[Callable[..., Any]] = []


class Kernel:
    def __init__(self, function: Callable[..., Any], is_brief: bool) -> None:
        self.function, self.is_brief = function, is_brief
        update_wrapper(self, function)

    @cached_property
    def compiled(self) -> Any:
        from ngram_lm.runtime.linker import link

        return link(self)

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def kernel(function: _Function) -> _Function:
    """A compiled function that Python calls."""
    return cast(_Function, Kernel(function, is_brief=False))


def brief_kernel(function: _Function) -> _Function:
    """One for a word or a sentence. It keeps the GIL, which takes longer than that to pass on."""
    return cast(_Function, Kernel(function, is_brief=True))


def routine(function: _Function) -> _Function:
    """A function that kernels call. It is compiled into each of them."""
    unregistered_routines.append(function)
    return function


def bound(function: Callable[..., _T], *arguments: Any) -> Callable[..., _T]:
    """A kernel with its first arguments filled in. A call of it runs no Python code at all."""
    return partial(cast(Kernel, function).compiled, *arguments)


# Machine instructions that kernels may use. `intrinsics` supplies their bodies.


def borrow(size: int) -> Any:
    """In a brief kernel, a new uint32 array. It must be given back."""


def give_back(array: Any) -> None:
    """Free a borrowed array."""


def prefetch(array: Any, index: Any) -> None:
    """Start loading an element into the cache. The index may be out of bounds."""


def choose(condition: Any, chosen: Any, other: Any) -> Any:
    """One of two integers, as an int64, without a branch that could be mispredicted."""


def load64(array: Any, index: Any) -> Any:
    """The eight bytes from an element on, as a little-endian uint64."""


def store64(array: Any, index: Any, value: Any) -> None:
    """Overwrite the eight bytes from an element on."""


def between(array: Any, index: Any, low: Any, extent: Any) -> Any:
    """For 64 bytes of items, a uint64 whose bit i says: 0 <= array[index + i] - low <= extent."""


def trailing_zeros(value: Any) -> Any:
    """The position of a uint64's lowest set bit."""


def bit_length(value: Any) -> Any:
    """As `int.bit_length`, for a uint64."""


def bit_count(value: Any) -> Any:
    """As `int.bit_count`, for a uint64."""


def as_float(bits: Any) -> Any:
    """The float32 whose bits a uint32 holds."""
