"""What the library raises and warns of.

A message names an option through the placeholder `option`, so that the command line and Python each
get their own spelling. A command to type, in backticks, is written as it is.
"""

import errno
import math
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

shows_flags = False  # The `ngram-lm` process turns this on.
show_notice: Callable[[str], object] | None = None  # It sets this too, in place of `logging`.
# A task on a cluster's worker puts its warnings here, to be given where the user is.
held_warnings: ContextVar[list[str]] = ContextVar("held_warnings")


def option(name: str | None = None, /, **values: object) -> str:
    """An option as the user would type it: one by its name alone, or some with their values.

    `option("min_count")` is `--min-count`, or in Python `min_count=`. `option(bos=False)` is
    `--no-bos` or `bos=False`. The values "NAME", "FILE" and "WORD" stand for any of their kind.
    """
    if name is not None:
        return f"--{name.replace('_', '-')}" if shows_flags else f"{name}="
    return (" " if shows_flags else ", ").join(_with_value(*pair) for pair in values.items())


def _with_value(name: str, value: object) -> str:
    if not shows_flags:
        is_text = isinstance(value, str) and value not in ("NAME", "FILE", "WORD")
        return f'{name}="{value}"' if is_text else f"{name}={value}"
    if isinstance(value, bool):
        return option(name if value else f"no_{name}")
    return f"{option(name)} {shlex.quote(str(value))}"


class NgramError(Exception):
    """Something is wrong with the user's text, model, files or options."""


class InputError(NgramError, ValueError):
    """A text, a model or a number that cannot be used."""


class OptionError(NgramError, ValueError):
    """An option that is out of range, or options that do not go together."""


class FileError(NgramError, OSError):
    """A file that cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder that does not exist."""


class NgramWarning(UserWarning):
    """The work went ahead, but its result may not be what the user expects."""


@contextmanager
def no_warnings() -> Iterator[None]:
    """For work on this thread whose warnings would tell the user nothing."""
    token = held_warnings.set([])
    try:
        yield
    finally:
        held_warnings.reset(token)


def warn(message: str) -> None:
    """Points at the line that called the package. Python shows a text once for each such line."""
    if (held := held_warnings.get(None)) is not None:
        held.append(message)
        return
    frame: FrameType | None = sys._getframe()
    depth = outermost = 0
    while frame is not None:
        depth += 1
        if frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
            outermost = depth
        frame = frame.f_back
    warnings.warn(NgramWarning(message), stacklevel=outermost + 1)


def notice(message: str, is_urgent: bool = False) -> None:
    """Something worth knowing that is no fault. Python gives it to the logger `ngram_lm`.

    An urgent one is logged as a warning, which shows even if the program has set up no logging.
    """
    if show_notice is not None:
        show_notice(message)
    else:
        import logging

        logging.getLogger(__package__).log(logging.WARNING if is_urgent else logging.INFO, message)


def real_number(value: Any, name: str, least: float = -math.inf, most: float = math.inf) -> float:
    """An option as a `float`, from any type of number.

    `name` is as `option("top_p")` gives it.
    """
    try:
        number = math.nan if isinstance(value, str | bytes | bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number):
        raise OptionError(f"{name} must be a number, not {value!r:.40}")
    if not least <= number <= most:
        bounds = f"at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise OptionError(f"{name} must be {bounds}, not {value}")
    return number


def whole_number(value: Any, name: str, least: float = -math.inf, most: float = math.inf) -> int:
    """An option as an `int`. A numpy integer will do, and so will 2.0."""
    if not real_number(value, name, least, most).is_integer():
        raise OptionError(f"{name} must be a whole number, not {value}")
    return int(value)


def as_list(value: Any) -> list[Any]:
    """An argument that may be one thing, or any iterable of them. A `str` is one thing."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def damaged(name: str, how: str, remedy: str = "train") -> InputError:
    return InputError(f"{name} is damaged: {how}; copy or {remedy} it again")


@contextmanager
def file_errors(action: str) -> Iterator[None]:
    """Restate the operating system's errors as "cannot <action>: <cause>"."""
    try:
        yield
    except (NgramError, BrokenPipeError):
        raise
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError from error
        cause = os.strerror(error.errno) if error.errno else str(error)
        if error.errno == errno.ENOSPC:
            cause = f"the disk is full ({cause})"
        kind = MissingFileError if error.errno == errno.ENOENT else FileError
        raise kind(f"cannot {action}: {cause}") from error
