"""How a compiled loop is declared. It is compiled, or loaded, when it is first called.

A kernel's annotations are its one signature: arrays are contiguous, and read-only unless marked
`Out`. Kernels fill the arrays that they are given. An argument may be a named tuple of arrays and
numbers, with routines as its methods. If the first is annotated with a protocol, the kernel is
compiled for each such class that it is called with.
"""

from collections.abc import Callable, Sequence
from functools import update_wrapper
from inspect import Parameter
from typing import Annotated, Any, NamedTuple, Protocol, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime import forking
from ngram_lm.runtime.kernels.calling import Closure, Variant
from ngram_lm.runtime.kernels.instructions import routines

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
PyObject: TypeAlias = Annotated[Any, "object"]  # Passed as it is. See `objects`.

# The command line sets this, to compile other kernels at the same time as a missing one.
before_compiling: Callable[[Variant], None] | None = None

AHEAD = 16  # How many items ahead a loop prefetches.

forking.wait_before_logging()  # Whichever way a program came in, as by unpickling a model.


class Kernel:
    def __init__(self, function: Callable[..., Any], is_brief: bool, is_callee: bool) -> None:
        self.function, self.is_brief, self.is_callee = function, is_brief, is_callee
        first_hint = function.__annotations__[function.__code__.co_varnames[0]]
        self.protocol = first_hint if Protocol in getattr(first_hint, "__bases__", ()) else None
        self._compiled: dict[type, Callable[..., Any]] = {}
        update_wrapper(self, function)

    def accepts(self, first_class: type) -> bool:
        """Whether a class has all the members of the first argument's protocol."""
        return all(hasattr(first_class, name) for name in dir(self.protocol) if name[0] != "_")

    def variant(self, first_class: type) -> Variant:
        own_class = first_class if self.protocol else None
        return Variant(self.function, own_class, self.is_brief, self.is_callee)

    def compiled(self, first_class: type = object) -> Callable[..., Any]:
        if first_class not in self._compiled:
            from ngram_lm.runtime.kernels.linker import link

            self._compiled[first_class] = link(self.variant(first_class), Closure.of())
        return self._compiled[first_class]

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(type(arguments[0]))(*arguments)


class Binding:
    """A kernel with the arguments before its `/` filled in. They are unpacked only once."""

    call: Callable[..., Any]  # Runs no Python code at all. It is linked when first asked for.

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._variant = cast(Kernel, function).variant(type(arguments[0]))
        assert len(arguments) == self._variant.bound
        self._arguments = arguments

    def as_method(self, method: Any, parameters: Sequence[Parameter]) -> Callable[..., Any]:
        from ngram_lm.runtime.kernels.linker import link

        return link(self._variant, Closure.of(self._arguments, method, parameters))

    def __getattr__(self, name: str) -> Any:
        if name != "call":
            raise AttributeError(name)
        self.call = self.as_method(None, ())
        return self.call


class Address(NamedTuple):
    """Where a callee is, and the arguments before its `/`."""

    code: int
    bound: int
    owner: PyObject  # Keeps those arguments alive.

    @classmethod
    def of(cls, function: Callable[..., Any], *arguments: Any) -> "Address":
        entry: Any = Binding(function, *arguments).call
        return cls(entry(), entry.__self__.unpacked.ctypes.data, entry)


def kernel(function: _Function) -> _Function:
    """A compiled function that Python calls."""
    return cast(_Function, Kernel(function, is_brief=False, is_callee=False))


def brief_kernel(function: _Function) -> _Function:
    """One for a word or a sentence. It keeps the GIL, which takes longer than that to pass on."""
    return cast(_Function, Kernel(function, is_brief=True, is_callee=False))


def callee(function: _Function) -> _Function:
    """One that other kernels `invoke` by its `Address`, and so are compiled without knowing."""
    return cast(_Function, Kernel(function, is_brief=False, is_callee=True))


def routine(function: _Function) -> _Function:
    """A function, or a method of a named tuple, that is compiled into each kernel that calls it."""
    routines.add(function)
    return function
