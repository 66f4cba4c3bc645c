"""NLTK's word and sentence tokenizers, without the rest of NLTK.

`import nltk` loads every part of it, and `scipy.stats`, which takes longer than most of our jobs.
So the installed modules that we need are run without their packages' `__init__.py`. These copies
stay out of `sys.modules`, and a program's own `import nltk` gets what it always did.
"""

import builtins
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

_copies: dict[str, Any] = {}


def _copy_of(name: str) -> Any:
    """A module of NLTK's. Any other name in one of its packages comes from the real package."""
    if name not in _copies:
        package, _, last = name.rpartition(".")
        spec: Any = PathFinder.find_spec(name, _copy_of(package).__path__ if package else None)
        if spec is None:
            return getattr(import_module(package), last) if package else import_module(name)
        _copies[name] = module = module_from_spec(spec)
        if spec.submodule_search_locations:
            vars(module)["__getattr__"] = lambda member: _copy_of(f"{name}.{member}")
        else:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
            spec.loader.exec_module(module)
    return _copies[name]


def _import(
    name: str, scope: Any = None, local: Any = None, members: Sequence[str] = (), level: int = 0
) -> Any:
    """What an `import` statement does in the copies."""
    if name.partition(".")[0] == "nltk" and members:
        return _copy_of(name)
    return __import__(name, scope, local, members, level)


destructive = _copy_of("nltk.tokenize.destructive")
punkt = _copy_of("nltk.tokenize.punkt")
