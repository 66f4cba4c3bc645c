"""What a job may use: threads, block sizes, a place for its columns, and a progress bar."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from ngram_lm.errors import InputError, option, whole_number
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.files import remove_dropped_files
from ngram_lm.runtime.tasks.machine import usable_cores
from ngram_lm.runtime.tasks.threads import Job, Pool

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

FAN_IN = 64  # The most files that a task reads from, or writes to, by turns.


def _no_disk() -> Allocator:
    raise InputError("the text is over the limit of 2^31 tokens; only `train` can use the disk")


def _removing_files(results: Iterable[_Result]) -> Iterator[_Result]:
    """Columns that were let go of make room on the disk while the tasks run."""
    for result in results:
        remove_dropped_files()
        yield result


@dataclass
class Workspace:
    """Hands out tasks. No result may depend on the sizes or on the number of threads.

    A task reads columns and writes, once, to slices that are its own. So it does no harm to run
    it twice.
    """

    threads: int = 1
    progress: bool = False
    allocator: Allocator = field(default_factory=Allocator)
    block: int = 1 << 16  # Items in a task whose arrays should stay in the processor's cache.
    part: int = 1 << 22  # Items in a task whose arrays need only fit in memory.
    capacity: int = 1 << 31  # Tokens that all the threads together can count in memory.
    spill: Callable[[], Allocator] = _no_disk  # Gives the allocator for a corpus beyond that.
    room: int = 0  # Bytes of a column that may still stay in memory then, for all tasks to share.

    @classmethod
    def local(cls, threads: int | None = None, progress: bool = False) -> "Workspace":
        count = (
            usable_cores() if threads is None else whole_number(threads, option("threads"), least=1)
        )
        return cls(count, progress)

    @property
    def batch(self) -> int:
        """Items that a task takes at a time from many files: enough to make each read worth it."""
        return min(self.part, 16 * self.block)

    def holds(self, size: int) -> bool:
        """Whether tasks can share this many bytes in memory."""
        return self.allocator.folder is None or size <= self.room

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

    def for_one_task(self) -> "Workspace":
        """What a task may use by itself, wherever it runs."""
        return Workspace(1, False, self.allocator, self.block, self.part, room=16 * self.part)

    def run(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], label: str = ""
    ) -> list[_Result]:
        """The results of all the tasks, in order."""
        return list(self.shown(self._results(task, items, ahead=64), items, label))

    def stream(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], label: str = ""
    ) -> Iterator[_Result]:
        """The same, with few items and results in memory at a time."""
        return self.shown(self._results(task, items, ahead=2), items, label)

    def shown(self, results: Iterable[_Result], items: object, label: str) -> Iterator[_Result]:
        results = _removing_files(results)
        if not (self.progress and label):
            return results
        from tqdm import tqdm

        total = len(items) if isinstance(items, Sized) else None
        return iter(tqdm(results, label, total, leave=False, unit=" parts"))

    def _results(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int
    ) -> Iterator[_Result]:
        remaining = iter(items)
        first = list(islice(remaining, 2)) if self.threads > 1 else []
        is_parallel, remaining = len(first) == 2, chain(iter(first), remaining)
        del first  # An item may hold much memory.
        if not is_parallel:
            yield from map(task, remaining)
            return
        # A pool of its own for each call leaves no thread behind that a fork could lose.
        pending: deque[Job[_Result]] = deque()
        with Pool(self.threads) as pool:
            try:
                for item in remaining:
                    pending.append(pool.submit(partial(task, item)))
                    if len(pending) > ahead * self.threads:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for job in pending:
                    job.cancel()
