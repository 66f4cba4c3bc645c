"""Makes `os.fork` wait until no other thread is importing or linking for this package.

Both happen on a first call, under locks that the child would inherit held, and never get.
"""

import _imp
import os
import sys
import threading
import time
from functools import cache
from itertools import dropwhile
from types import FrameType

has_host = True  # False in our own process, which never forks, and need not import `logging`.
linking = threading.Lock()  # Held while a kernel is compiled or loaded.
_forking_threads: set[int] = set()  # The one that holds both locks, if any does.


def _is_importing(frame: FrameType | None) -> bool:
    """Whether a thread is in an import that this package began."""
    packages = []
    while frame is not None:
        packages.append(str(frame.f_globals.get("__name__")).partition(".")[0])
        frame = frame.f_back
    return __name__.partition(".")[0] in dropwhile(lambda name: name != "importlib", packages)


def _wait() -> None:
    while threading.get_ident() not in _forking_threads:
        linking.acquire()
        _imp.acquire_lock()  # No import can begin now.
        _forking_threads.add(threading.get_ident())
        threads = sys._current_frames()
        del threads[threading.get_ident()]
        if any(map(_is_importing, threads.values())):
            _go_on()
            time.sleep(0.001)


def _go_on() -> None:
    _forking_threads.clear()
    _imp.release_lock()
    linking.release()


@cache
def wait_before_logging() -> None:
    """The hook of `logging` takes a lock that imports may need.

    Hooks run from the last to the first, so ours is registered again, after that one.
    """
    if has_host and hasattr(os, "register_at_fork"):
        import logging  # noqa: F401

        os.register_at_fork(before=_wait)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait, after_in_parent=_go_on, after_in_child=_go_on)
