"""What a job may use: threads, block sizes, a place for its columns, and a progress bar."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from ngram_lm.errors import InputError, OptionError
from ngram_lm.tasks.columns import Allocator

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def _no_disk() -> Allocator:
    raise InputError("the text is over the limit of 2^31 tokens; only `train` can use the disk")


@dataclass
class Workspace:
    """Hands out tasks. No result may depend on the sizes or on the number of threads.

    A task reads columns and writes to slices that are its own, so running it twice does no harm.
    """

    threads: int = 1
    progress: bool = False
    allocator: Allocator = field(default_factory=Allocator)
    block: int = 1 << 16  # Items in a task whose arrays should stay in the processor's cache.
    part: int = 1 << 22  # Items in a task whose arrays need only fit in memory.
    capacity: int = 1 << 31  # Tokens that all the threads together can count in memory.
    spill: Callable[[], Allocator] = _no_disk  # Gives the allocator for a corpus beyond that.

    @classmethod
    def local(cls, threads: int | None = None, progress: bool = False) -> "Workspace":
        if threads is not None and threads < 1:
            raise OptionError(f"--threads must be at least 1, not {threads}")
        return cls(threads or usable_cores(), progress)

    def reserve(self, tokens: int) -> None:
        """Turn to the disk if a corpus has outgrown the memory."""
        if tokens > self.capacity and self.allocator.folder is None:
            self.allocator = self.spill()

    def workers_memory(self) -> list[int]:
        """The limit of each worker process, or 0 for none. Threads are no such processes."""
        return []

    def require_shared(self, *paths: str | os.PathLike[str]) -> None:
        """Make sure that every task can reach these files. Threads always can."""

    def at_home(self) -> "Workspace":
        """For tasks that must run in this process, on arrays in its memory."""
        return Workspace(self.threads, self.progress, block=self.block, part=self.part)

    def run(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], label: str = ""
    ) -> list[_Result]:
        """The results of all the tasks, in order."""
        return list(self.shown(self._results(task, items, ahead=1024), items, label))

    def stream(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], label: str = ""
    ) -> Iterator[_Result]:
        """The same, with few items and results in memory at a time."""
        return self.shown(self._results(task, items, ahead=2), items, label)

    def shown(self, results: Iterable[_Result], items: object, label: str) -> Iterator[_Result]:
        if not (self.progress and label):
            return iter(results)
        from tqdm import tqdm

        total = len(items) if isinstance(items, Sized) else None
        return iter(tqdm(results, label, total, leave=False, unit=" parts"))

    def _results(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int
    ) -> Iterator[_Result]:
        remaining = iter(items)
        first = list(islice(remaining, 2)) if self.threads > 1 else []
        if len(first) < 2:
            yield from map(task, chain(first, remaining))
            return
        # A pool of its own for each call leaves no thread behind that a fork could lose.
        pool = ThreadPoolExecutor(self.threads)
        pending: deque[Future[_Result]] = deque()
        try:
            for item in chain(first, remaining):
                pending.append(start(pool, partial(task, item)))
                if len(pending) > ahead * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=not pending, cancel_futures=True)


def start(pool: ThreadPoolExecutor, task: Callable[[], _Result]) -> Future[_Result]:
    try:
        return pool.submit(task)
    except RuntimeError as error:  # No room for another thread's stack.
        raise MemoryError from error


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
