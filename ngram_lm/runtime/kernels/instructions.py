"""What kernels may call: routines, and machine instructions whose bodies are in `intrinsics`."""

from collections.abc import Callable
from typing import Any

routines: set[Callable[..., Any]] = set()  # The Python functions that kernels may call.


def borrow(size: Any) -> Any:
    """A new uint32 array. The calling function must give it back, whole."""


def give_back(array: Any) -> None:
    """Free a borrowed array."""


def on_stack(size: int) -> Any:
    """An int64 array of a small, constant size that lasts until the calling function returns."""


def memory_at(address: Any, size: Any) -> Any:
    """The bytes at an address, as a uint8 array."""


def python(name: str, *arguments: Any) -> Any:
    """In a brief kernel, call a function of CPython's that takes words or doubles, for a uint64."""


def invoke(code: Any, bound: Any, arguments: tuple[Any, ...]) -> None:
    """Call a callee. Nothing checks that the arguments have the types of its annotations."""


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


def multiply_high(left: Any, right: Any) -> Any:
    """The upper half of the 128-bit product of two uint64s."""


def as_float(bits: Any) -> Any:
    """The float32 whose bits a uint32 holds."""
