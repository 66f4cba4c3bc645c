"""What the linker and a kernel's entry point agree on."""

from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any, NamedTuple

import numpy as np

UNPACKED_BYTES = 2048


class Variant(NamedTuple):
    """One way to compile a function."""

    function: Callable[..., Any]
    first_class: type | None  # Of the first argument, if its annotation is a protocol.
    keeps_gil: bool
    is_callee: bool = False  # If so, the entry point only returns the address for `invoke`.

    @property
    def bound(self) -> int:
        """How many arguments come from the closure."""
        return self.function.__code__.co_posonlyargcount


class Closure(NamedTuple):
    """The `self` of an entry point."""

    array_type: type
    arguments: tuple[Any, ...]  # The bound ones.
    unpacked: Any  # Room for a flag, and for those arguments as the kernel takes them.
    names: tuple[str, ...]  # Of the other arguments.
    defaults: tuple[Any, ...]
    no_default: Any  # What stands in `defaults` for an argument that must be given.
    method: Any  # Takes the calls that do not fit the kernel's parameters, unless it is None.

    @classmethod
    def of(
        cls, arguments: Sequence[Any] = (), method: Any = None, parameters: Sequence[Parameter] = ()
    ) -> "Closure":
        unpacked = np.zeros(UNPACKED_BYTES if arguments else 0, np.uint8)
        names, defaults = tuple(x.name for x in parameters), tuple(x.default for x in parameters)
        return cls(np.ndarray, tuple(arguments), unpacked, names, defaults, Parameter.empty, method)

    def __reduce__(self) -> Any:
        """A compiled method pickles as an attribute of its `self`, like any bound method."""
        return self.method.__self__.__reduce__()
