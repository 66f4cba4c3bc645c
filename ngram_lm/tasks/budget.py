"""Fits a job into a given amount of memory, with a temporary folder for the rest."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from ngram_lm.errors import OptionError, file_errors, warn
from ngram_lm.tasks.columns import Allocator
from ngram_lm.tasks.workspace import Workspace

_OVERHEAD = 200 << 20  # Python, the libraries, and each thread's blocks.
_SMALLEST_SHARE = 8 << 20
_BYTES_A_PART_ITEM = 64


def parse_size(size: int | str) -> int:
    """Bytes, from a number of them or from a string such as `2G`, `1.5 GiB` or `50%`."""
    match = re.fullmatch(r"(\d*\.?\d+)\s*(?:([KMGT])(?:I?B)?|(%)|B)?", str(size).strip().upper())
    if not match or not float(match[1]):
        raise OptionError(f"--memory takes a size such as 500M, 2G or 50%, not {size!r}")
    unit = (
        psutil.virtual_memory().total / 100 if match[3] else 1024 ** " KMGT".index(match[2] or " ")
    )
    return int(float(match[1]) * unit)


def available_memory(root: Path = Path("/")) -> int:
    """What the machine has free, or less under a container's limit or `ulimit -v`."""
    limits = [psutil.virtual_memory().available, *_container_room(root)]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (allowed := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(allowed - process.memory_info().vms - 2 * _OVERHEAD)
    return max(min(limits), 1)


def _container_room(root: Path) -> Iterator[int]:
    """The room left in our control groups and those above them, in versions 2 and 1."""
    groups = []
    with suppress(OSError):
        groups = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in groups):
        if controllers not in ("", "memory"):
            continue
        limit, used = (
            ("memory.limit_in_bytes", "total_rss") if controllers else ("memory.max", "anon")
        )
        own = Path(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / x for x in (own, *own.parents)):
            with suppress(OSError, ValueError):  # No such group here, or no limit on it.
                usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(usage.get(used, 0))


@contextmanager
def bounded(
    workspace: Workspace,
    memory: int | str | None,
    bytes_a_token: int,
    temp_dir: str | os.PathLike[str] | None,
) -> Iterator[Workspace]:
    """Size a workspace to a budget for each process. The folder is made only if it is needed."""
    workers = workspace.workers_memory()
    free = min(workers) if workers and all(workers) else available_memory()
    budget = free * 9 // 10 if memory is None else parse_size(memory)
    if memory is not None and budget < _OVERHEAD:
        warn(f"--memory {memory} cannot be kept: the program itself needs {_OVERHEAD >> 20}M")
    if temp_dir is not None:
        with file_errors(f"use the temporary folder {temp_dir}"):
            tempfile.TemporaryFile(dir=temp_dir).close()
    share = max(budget - _OVERHEAD, budget // 4, _SMALLEST_SHARE) * max(len(workers), 1)
    workspace.capacity = min(share // bytes_a_token, workspace.capacity)
    workspace.part = min(share // (_BYTES_A_PART_ITEM * workspace.threads), workspace.part)
    with ExitStack() as cleanup:
        workspace.spill = lambda: Allocator(cleanup.enter_context(_temporary_folder(temp_dir)))
        yield workspace


@contextmanager
def _temporary_folder(parent: str | os.PathLike[str] | None) -> Iterator[str]:
    with file_errors(f"use the temporary folder {parent or tempfile.gettempdir()}"):
        folder = os.path.abspath(tempfile.mkdtemp(prefix=".ngram-lm-", dir=parent))
    try:
        yield folder
    finally:
        with suppress(OSError):  # Tasks that are still running cannot add files after this.
            os.rename(folder, folder + "-done")
            folder += "-done"
        shutil.rmtree(folder, ignore_errors=True)
