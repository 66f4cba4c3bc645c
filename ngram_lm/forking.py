"""Makes `os.fork` wait until no other thread is importing or linking for this package.

Both happen on a first call, under locks that the child would inherit held, and never get.
"""

import _imp

# Its own hook takes a lock that imports may need. Hooks run from the last to the first, so this
# makes ours wait before that lock is taken.
import logging  # noqa: F401
import os
import sys
import threading
import time
from itertools import dropwhile
from traceback import walk_stack
from types import FrameType

linking = threading.Lock()  # Held while a kernel is compiled or loaded.


def _is_importing(innermost: FrameType) -> bool:
    """Whether a thread is in an import that this package began."""
    packages = (
        str(x.f_globals.get("__name__")).partition(".")[0] for x, _ in walk_stack(innermost)
    )
    return __package__ in dropwhile(lambda name: name != "importlib", packages)


def _wait() -> None:
    while True:
        linking.acquire()
        _imp.acquire_lock()  # No import can begin now.
        threads = sys._current_frames()
        del threads[threading.get_ident()]
        if not any(map(_is_importing, threads.values())):
            return
        _go_on()
        time.sleep(0.001)


def _go_on() -> None:
    _imp.release_lock()
    linking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait, after_in_parent=_go_on, after_in_child=_go_on)
