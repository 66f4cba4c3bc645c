"""What this process may use of the machine, within the limits of its container."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path("/")
_ADDRESS_MARGIN = 400 << 20  # Threads and libraries reserve addresses that they never use.
# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_MALLOC_SETTINGS = {-1: 128 << 20, -3: 16 << 20, -8: 1}


def usable_cores(root: Path = _ROOT) -> int:
    """The cores that we may run on, or fewer if a CPU quota would not keep them busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_cpu_quotas(root)])


@cache  # Reading the files takes longer than scoring a small batch.
def _cpu_quotas(root: Path) -> list[int]:
    cores = []
    for version, folder in _control_groups("cpu", root):
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # No such group here, or no limit on it.
            quota, period = (int(x) for name in names for x in (folder / name).read_text().split())
            if quota > 0:
                cores.append(math.ceil(quota / period))
    return cores


def total_memory(root: Path = _ROOT) -> int:
    """The machine's, or the container's if that is less."""
    import psutil

    return min([psutil.virtual_memory().total, *(limit for limit, _ in _container_memory(root))])


def available_memory(root: Path = _ROOT) -> int:
    """What the machine has free, or less under a container's limit or `ulimit -v`."""
    import psutil

    limits = [psutil.virtual_memory().available]
    limits += [allowed - used for allowed, used in _container_memory(root)]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (allowed := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(allowed - process.memory_info().vms - _ADDRESS_MARGIN)
    return max(min(limits), 1)


def _container_memory(root: Path) -> Iterator[tuple[int, int]]:
    """Each limit, and how much of it is used. Above `memory.high` a group almost stops."""
    for version, folder in _control_groups("memory", root):
        limits = ["memory.max", "memory.high"] if version == 2 else ["memory.limit_in_bytes"]
        used = ["anon", "shmem"] if version == 2 else ["total_rss", "total_shmem"]
        for limit in limits:
            with suppress(OSError, ValueError):
                allowed = int((folder / limit).read_text())
                usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield allowed, sum(int(usage.get(kind, 0)) for kind in used)


def _control_groups(controller: str, root: Path) -> Iterator[tuple[int, Path]]:
    """The version and the folder of our control groups, and of those above them."""
    lines = []
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):
            version, mount = (1, controller) if controllers else (2, "")
            own = Path(group.lstrip("/"))
            for path in (own, *own.parents):
                yield version, root / "sys/fs/cgroup" / mount / path


def is_in_memory(folder: str | os.PathLike[str]) -> bool:
    """Whether a folder's files take up memory, as they do in `/tmp` on many systems."""
    import psutil

    path = Path(folder).resolve()
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((kinds[above] for above in (path, *path.parents) if above in kinds), None)
    return kind in ("tmpfs", "ramfs", "devtmpfs")


def reuse_freed_memory() -> None:
    """Have malloc keep freed arrays for the next task, on any thread.

    Left alone, glibc gives them back and then faults them in again, which can take longer than the
    work. The setting is for the whole process, so only the command line may ask for it.
    """
    if glibc := _glibc():
        for parameter, value in _MALLOC_SETTINGS.items():
            glibc.mallopt(parameter, value)


def return_freed_memory() -> None:
    """For the end of a stage. Large arrays cannot use what malloc keeps, but a budget counts it."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
