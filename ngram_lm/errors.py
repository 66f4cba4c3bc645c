"""What the library raises and warns of."""

import errno
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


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


def warn(message: str) -> None:
    warnings.warn(message, NgramWarning, stacklevel=2)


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
