"""Runs a command as a process of its own: quick to start and to stop, and never a traceback."""

import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from typing import Any, NoReturn

import click

from ngram_lm.cli.commands import main
from ngram_lm.cli.messages import tell
from ngram_lm.errors import NgramError, NgramWarning, OptionError

DONE, FAILED, MISUSED, INTERRUPTED = 0, 1, 2, 130


def run() -> NoReturn:
    # The library must not do these things to a host program, but this process is ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(500_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.simplefilter("ignore")
    warnings.simplefilter("default", NgramWarning)
    warnings.showwarning = _show_warning
    status = _status()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # Every file is in place or gone, so there is nothing to wait for.


def _status() -> int:
    try:
        with main.make_context("ngram-lm", sys.argv[1:]) as context:
            main.invoke(context)
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except KeyboardInterrupt:
        tell("interrupted")
        return INTERRUPTED
    except BrokenPipeError:  # The reader has all that it wanted.
        return DONE
    except MemoryError:
        tell("error: out of memory; give `train` a smaller --memory, or use a lower order")
        return FAILED
    except (NgramError, OSError) as error:
        tell(f"error: {error}")
        return MISUSED if isinstance(error, OptionError) else FAILED
    except ImportError as error:  # As when there is no memory left to map a library.
        tell(f"error: cannot load a library, for lack of memory or a broken install: {error}")
        return FAILED
    return DONE


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"warning: {message}")
