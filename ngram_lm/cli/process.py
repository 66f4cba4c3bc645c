"""Runs a command as a process of its own: quick to start and to stop, and never a traceback."""

import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from typing import Any, NoReturn

from ngram_lm import errors
from ngram_lm.errors import NgramError, NgramWarning, OptionError
from ngram_lm.runtime import forking

DONE, FAILED, MISUSED, INTERRUPTED = 0, 1, 2, 130

_received: list[int] = []  # Signals. A library may turn the interrupt into an error of its own.


def run() -> NoReturn:
    # The library must not do these things to a host program, but this process is ours.
    try:
        _catch_signals()
        _prepare_streams()
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        forking.has_host = False
        gc.set_threshold(500_000)
        errors.shows_flags, errors.show_notice = True, lambda _: None  # Unless a command asks.
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", NgramWarning)
        warnings.showwarning = _show_warning
        status, message = _outcome()
    except BaseException:
        if not _received:
            raise
        status = INTERRUPTED
    _ignore_signals()
    if _received and status != DONE:
        status, message = INTERRUPTED, "interrupted"
    if message:
        _tell(message)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # Every file is in place or gone, so there is nothing to wait for.


def _stop_signals() -> list[signal.Signals]:
    """Without those that we were told to ignore, as `nohup` does."""
    named = (each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    return [each for each in named if signal.getsignal(each) != signal.SIG_IGN]


def _catch_signals() -> None:
    def interrupt(number: int, _frame: Any) -> NoReturn:
        _received.append(number)
        raise KeyboardInterrupt

    for each in _stop_signals():
        signal.signal(each, interrupt)


def _ignore_signals() -> None:
    for each in _stop_signals():
        signal.signal(each, signal.SIG_IGN)


def _prepare_streams() -> None:
    """A closed stream gets a stand-in, or else the next file to be opened would take its number.

    Those for input and output face the wrong way, so that using them is an error.
    """
    stand_ins = (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_RDWR),
    )
    for name, mode, access in stand_ins:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]


def _outcome() -> tuple[int, str]:
    """The exit status, and what to say. Imports wait until here, where Ctrl-C is handled."""
    import click

    try:
        from ngram_lm.cli.commands import main
        from ngram_lm.runtime.tasks.machine import reuse_freed_memory

        reuse_freed_memory()
        with main.make_context("ngram-lm", sys.argv[1:]) as context:
            main.invoke(context)
    except click.exceptions.Exit as ending:
        return ending.exit_code, ""
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        return error.exit_code, ""
    except KeyboardInterrupt:
        return INTERRUPTED, "interrupted"
    except BrokenPipeError:  # The reader has all that it wanted.
        return DONE, ""
    except MemoryError:
        return FAILED, "error: out of memory; give `train` a smaller --memory, or use a lower order"
    except (NgramError, OSError) as error:
        return MISUSED if isinstance(error, OptionError) else FAILED, f"error: {error}"
    except ImportError as error:  # As when there is no memory left to map a library.
        cause = "there is too little memory, or the install is broken"
        return FAILED, f"error: cannot load a library ({error}); {cause}"
    return DONE, ""


def _tell(message: str) -> None:
    from ngram_lm.cli.messages import tell

    tell(message)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _tell(f"warning: {message}")
