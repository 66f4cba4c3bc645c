"""Lets the usual calls of a method go straight to a kernel, with no Python frame between."""

import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar, cast

from ngram_lm.runtime.kernels import Binding

_Method = TypeVar("_Method", bound=Callable[..., Any])


class _Shortcut:
    def __init__(self, method: Any, find_kernel: Callable[[Any], Binding]) -> None:
        self.method, self.find_kernel = method, find_kernel

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self.method
        name = self.method.__name__
        is_overridden = getattr(type(instance), name) is not self.method
        if is_overridden:
            return MethodType(self.method, instance)
        binding = self.find_kernel(instance)
        # The method is bound to a twin, since a cycle would keep a model's memory after its use.
        twin = object.__new__(type(instance))
        vars(twin).update(vars(instance))
        _, *parameters = inspect.signature(self.method).parameters.values()
        vars(instance)[name] = shortcut = binding.as_method(
            MethodType(self.method, twin), parameters
        )
        return shortcut


def shortcut(find_kernel: Callable[[Any], Binding]) -> Callable[[_Method], _Method]:
    """Decorates a method whose work an instance has a bound kernel for.

    The kernel's remaining parameters are the method's first ones, and may be given by name. A call
    with any other argument goes to the method itself.
    """
    return lambda method: cast(Any, _Shortcut(method, find_kernel))
