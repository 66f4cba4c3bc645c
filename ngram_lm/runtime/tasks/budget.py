"""Fits a job into a given amount of memory, with a temporary folder for the rest."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ngram_lm.errors import OptionError, file_errors, option, warn
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.machine import available_memory, is_in_memory, total_memory
from ngram_lm.runtime.tasks.workspace import Workspace

_OVERHEAD = 200 << 20  # Python, the libraries, and the lists of tasks.
_LEAST_FOR_TASKS = 8 << 20
_LEAST_FOR_A_THREAD = 64 << 20  # With less, more threads would only cut the work into crumbs.
_BYTES_A_PART_ITEM = 64


def parse_size(size: int | str, total: int = 0, name: str = "memory") -> int:
    """Bytes, from a number of them or from a string such as `2G`, `1.5 GiB` or `50%` of a total."""
    match = re.fullmatch(r"(\d*\.?\d+)\s*(?:([KMGT])(?:I?B)?|(%)|B)?", str(size).strip().upper())
    if not match or not float(match[1]):
        raise OptionError(f"{option(name)} takes a size such as 500M or 2G, not {size!r}")
    unit = (total or total_memory()) / 100 if match[3] else 1024 ** " KMGT".index(match[2] or " ")
    return int(float(match[1]) * unit)


@contextmanager
def bounded(
    workspace: Workspace,
    memory: int | str | None,
    bytes_a_token: int,
    temp_dir: str | os.PathLike[str] | None,
    output: str | os.PathLike[str] | None = None,
) -> Iterator[Workspace]:
    """Size a workspace to a budget for each process. The folder is made only if it is needed."""
    workers = workspace.workers_memory()
    limit = min(workers, default=0)
    budget = (
        (limit or available_memory()) * 9 // 10 if memory is None else parse_size(memory, limit)
    )
    if memory is not None and budget < _OVERHEAD:
        warn(f"{option(memory=memory)} cannot be kept: the program itself needs {_OVERHEAD >> 20}M")
    if temp_dir is not None:
        with file_errors(f"use the temporary folder {temp_dir}"):
            tempfile.TemporaryFile(dir=temp_dir).close()
    for_tasks = max(budget - _OVERHEAD, budget // 4, _LEAST_FOR_TASKS) * max(len(workers), 1)
    if not workers:
        workspace.threads = min(workspace.threads, max(for_tasks // _LEAST_FOR_A_THREAD, 1))
        workspace.room = for_tasks * 3 // 8  # Estimation holds two such columns, and its blocks.
    workspace.capacity = min(for_tasks // bytes_a_token, workspace.capacity)
    workspace.part = min(for_tasks // (_BYTES_A_PART_ITEM * workspace.threads), workspace.part)
    with ExitStack() as cleanup:

        def spill() -> Allocator:
            parent = _folder_on_disk(output) if temp_dir is None else temp_dir
            if is_in_memory(parent):
                warn(
                    f"the temporary folder {parent} is held in memory, so its files may use up"
                    f" more than is free; give {option('temp_dir')} a folder on a disk"
                )
            return Allocator(cleanup.enter_context(_temporary_folder(parent)))

        workspace.spill = spill
        yield workspace


def _folder_on_disk(output: str | os.PathLike[str] | None) -> str:
    """The system's temporary folder. If that is in memory, the first of some others that is not."""
    beside = [] if output is None else [os.path.dirname(os.path.abspath(output))]
    folders = [tempfile.gettempdir(), *beside, "/var/tmp", os.curdir]
    usable = (x for x in folders if os.access(x, os.W_OK | os.X_OK) and not is_in_memory(x))
    return next(usable, folders[0])


@contextmanager
def _temporary_folder(parent: str | os.PathLike[str]) -> Iterator[str]:
    with file_errors(f"use the temporary folder {parent}"):
        folder = os.path.abspath(tempfile.mkdtemp(prefix=".ngram-lm-", dir=parent))
    try:
        yield folder
    finally:
        with suppress(OSError):  # Tasks that are still running cannot add files after this.
            os.rename(folder, folder + "-done")
            folder += "-done"
        shutil.rmtree(folder, ignore_errors=True)
