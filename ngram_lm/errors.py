"""What the library raises and warns of.

A message spells an option as the command line does: `--tokenizer words`. A Python caller is shown
the keyword, `tokenizer="words"`. Text in quotes or backticks is shown as it is.
"""

import errno
import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

SWITCHES = (  # The options that take no value.
    *("bos", "eos", "lowercase", "split-sentences", "unwrap", "keep-empty-lines", "ids"),
    *("skip-bad-records", "spell-oov", "compact", "classes", "cache", "counts", "check"),
    *("closed-vocabulary", "resume", "keep-text", "tokens", "words", "entropy"),
)
_OPTION = r"""(?x)
    `[^`]*` | (?<!\w)'[^']*' | "[^"]*"
    | (?<![^\s(])--(?P<no>no-)?(?P<switch>%s)(?![\w-])(?P<gap>[ ](?=--))?
    | (?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)
      (?:[ ](?:
          (?P<bare>[A-Z]+ | \d+(?:\.\d+)?)(?![\w%%-]|[.,:]\d)
          | (?P<quoted>\d[\w%%]*(?:[.,:]\w+)* | [a-z]+(?:-\w+)+ | [\w./-]+\.(?:model|json) | '[^']*'
            | whitespace | exact | words | chars | ccnet | learned | katz | lidstone | mle
            | (?<=input-format[ ])(?:text|jsonl|csv|tsv|parquet|conllu|vertical|npy|uint\d+))(?!\w)
      )(?P<space>[ ](?=--))?)?
"""

shows_flags = False  # The `ngram-lm` process turns this on.
show_notice: Callable[[str], object] | None = None  # It sets this too, in place of `logging`.
# A task on a cluster's worker puts its warnings here, to be given where the user is.
held_warnings: ContextVar[list[str]] = ContextVar("held_warnings")


def _as_keyword(option: re.Match[str]) -> str:
    if not (name := option["switch"] or option["name"]):
        return option[0]
    if option["switch"]:
        value = str(not option["no"])
    else:
        value = (
            f'"{quoted}"'
            if (quoted := (option["quoted"] or "").strip("'"))
            else option["bare"] or ""
        )
    return f"{name.replace('-', '_')}={value}" + ", " * bool(option["gap"] or option["space"])


class _Message(Exception):
    def __str__(self) -> str:
        text = super().__str__()
        return text if shows_flags else re.sub(_OPTION % "|".join(SWITCHES), _as_keyword, text)


class NgramError(_Message):
    """Something is wrong with the user's text, model, files or options."""


class InputError(NgramError, ValueError):
    """A text, a model or a number that cannot be used."""


class OptionError(NgramError, ValueError):
    """An option that is out of range, or options that do not go together."""


class FileError(NgramError, OSError):
    """A file that cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder that does not exist."""


class NgramWarning(_Message, UserWarning):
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
    """An option as a `float`, from any type of number. `name` is the option, as in `--top-p`."""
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
