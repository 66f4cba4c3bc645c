"""Gives a call the training options as keywords, which `help` and editors then list."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any, TypeVar, cast

from ngram_lm.text.reading.options import TextOptions
from ngram_lm.training.options import OPTIONS

_Call = TypeVar("_Call", bound=Callable[..., Any])
_DEFAULTS = {each.name: each.default for each in (*OPTIONS.values(), *fields(TextOptions))}

FOR_TEXT = tuple(each.name for each in fields(TextOptions))


def taking(*names: str) -> Callable[[_Call], _Call]:
    """The call's last parameter, `**options`, gets these options and no others."""

    def decorate(call: _Call) -> _Call:
        signature, kind = inspect.signature(call), inspect.Parameter.KEYWORD_ONLY
        own = signature.parameters
        added = [inspect.Parameter(x, kind, default=_DEFAULTS[x]) for x in names if x not in own]

        @wraps(call)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if unknown := sorted(keywords.keys() - {*own, *names}):
                raise TypeError(
                    f"{call.__name__}() got an unexpected keyword argument {unknown[0]!r}"
                )
            return call(*arguments, **keywords)

        vars(checked)["__signature__"] = signature.replace(parameters=[*own.values()][:-1] + added)
        return cast(_Call, checked)

    return decorate
